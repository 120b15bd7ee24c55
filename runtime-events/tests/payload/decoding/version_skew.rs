//! A writer and a reader that were built from different versions of a type.

use std::collections::BTreeMap;

use runtime_events::__private::{Plan, Schema};
use runtime_events::EventPayload;

use crate::support::write;

macro_rules! version {
    ($module:ident { $($user:tt)* } { $($login:tt)* } { $($variant:tt)* }) => {
        mod $module {
            #[derive(super::EventPayload, Debug, PartialEq)]
            pub struct User<'a> { pub name: &'a str, $($user)* }

            #[derive(super::EventPayload, Debug, PartialEq)]
            pub enum Action<'a> { Login { user: User<'a>, $($login)* }, Logout, $($variant)* }

            #[derive(super::EventPayload, Debug, PartialEq)]
            pub struct Log<'a> {
                pub actions: super::BTreeMap<u8, Vec<Option<Box<Action<'a>>>>>,
                pub after: &'a str,
            }

            pub fn log<'a>(action: impl Fn() -> Action<'a>) -> Log<'a> {
                let actions = vec![Some(action().into()), None, Some(Action::Logout.into()), Some(action().into())];
                Log { actions: [(1, actions)].into(), after: "end" }
            }
        }
    };
}

version!(old {} {} {});
version!(new { pub mail: Option<&'a str> } { tries: Option<Vec<u32>> } { Ban(u8) });

fn old_login() -> old::Action<'static> {
    old::Action::Login { user: old::User { name: "ann" } }
}

#[test]
fn appended_fields_are_skipped_at_any_depth() {
    let user = || new::User { name: "ann", mail: Some("a@example.com") };
    let written = write(&new::log(|| new::Action::Login { user: user(), tries: Some(vec![1, 2]) }));
    let read = written.read::<old::Log>().unwrap();
    assert_eq!(read, old::log(old_login));
    assert!(written.bytes.as_ptr_range().contains(&read.after.as_ptr()));
}

#[test]
fn missing_options_are_none_at_any_depth() {
    let login = || new::Action::Login { user: new::User { name: "ann", mail: None }, tries: None };
    assert_eq!(write(&old::log(old_login)).read::<new::Log>().unwrap(), new::log(login));
}

#[test]
fn a_new_variant_fails_only_the_records_that_hold_it() {
    assert_eq!(
        write(&new::log(|| new::Action::Ban(1))).error::<old::Log>(),
        "cannot decode a payload: field `actions`: the reader's enum has no variant `Ban`"
    );
}

#[test]
fn variants_match_by_name() {
    #[derive(EventPayload)]
    enum Before {
        Off,
        On,
    }
    #[derive(EventPayload, Debug, PartialEq)]
    enum After {
        On,
        Off,
    }
    assert_eq!(
        write(&[Before::Off, Before::On]).read::<[After; 2]>().unwrap(),
        [After::Off, After::On]
    );
}

#[test]
fn incompatible_changes_name_the_field() {
    macro_rules! mismatch {
        ({ $($written:tt)* } as { $($read:tt)* }) => {{
            #[derive(EventPayload, Default)]
            struct Written { $($written)* }
            #[derive(EventPayload)]
            struct Read { $($read)* }
            #[derive(EventPayload)]
            struct Outer<T> { inner: Vec<T> }
            let error = write(&Outer::<Written> { inner: vec![] }).error::<Outer<Read>>();
            error.replace("cannot decode a payload: ", "")
        }};
    }
    assert_eq!(
        mismatch!({ a: u32 } as { a: i32 }),
        "field `inner.a`: the recorded type is `u32`, but the reader expects `i32`"
    );
    assert_eq!(
        mismatch!({ a: u8, b: u8 } as { b: u8, a: u8 }),
        "field `inner.b`: the field recorded here is `a`; fields may only be appended"
    );
    assert_eq!(
        mismatch!({ a: u8 } as { a: u8, b: u8 }),
        "field `inner.b`: the field was not recorded; make it an `Option` to read older records"
    );
    assert!(mismatch!({ a: u8 } as { a: Option<u8> }).contains("reader expects `Option<u8>`"));
    assert!(mismatch!({ a: [u8; 2] } as { a: [u8; 3] }).contains("recorded type is `[u8; 2]`"));
    assert!(mismatch!({ a: String } as { a: Vec<u8> }).contains("recorded type is `str`"));
    assert!(
        mismatch!({ a: Option<(u8, u8)> } as { a: Option<(u8, i8)> })
            .starts_with("field `inner.a.1`")
    );
}

#[test]
fn unit_and_int_events_can_gain_fields() {
    #[derive(EventPayload, Debug, PartialEq)]
    struct Unit;
    #[derive(EventPayload, Debug, PartialEq)]
    struct Named {
        why: Option<u8>,
    }
    #[derive(EventPayload, Debug, PartialEq)]
    struct Int(u32);
    #[derive(EventPayload, Debug, PartialEq)]
    struct Two(u32, Option<u8>);

    assert_eq!(write(&vec![Unit, Unit]).read::<Vec<Named>>().unwrap().len(), 2);
    assert_eq!(
        write(&(vec![Named { why: Some(1) }], 9u8)).read::<(Vec<Unit>, u8)>().unwrap(),
        (vec![Unit], 9)
    );
    assert_eq!(write(&()).read::<Named>().unwrap(), Named { why: None });
    assert_eq!(write(&Int(1)).read::<Two>().unwrap(), Two(1, None));
    assert_eq!(write(&Two(1, Some(2))).read::<Int>().unwrap(), Int(1));
    assert!(write(&Unit).error::<Int>().contains("the field was not recorded"));
}

#[derive(EventPayload, Debug, PartialEq)]
struct Point(u8, u8);
#[derive(EventPayload, Debug, PartialEq)]
struct Moved(Point);

#[test]
fn a_wrapper_matches_what_it_wraps() {
    #[derive(EventPayload, Debug, PartialEq)]
    struct Request(i64);
    assert_eq!(write(&7i64).read::<Request>().unwrap(), Request(7));
    assert_eq!(write(&Request(7)).read::<i64>().unwrap(), 7);
    assert_eq!(write(&Point(1, 2)).read::<Moved>().unwrap(), Moved(Point(1, 2)));
    assert_eq!(write(&Moved(Point(1, 2))).read::<Point>().unwrap(), Point(1, 2));
    assert!(Plan::new::<Request>(&write(&Request(7)).schema).unwrap().is_exact());
    assert!(!Plan::new::<Request>(&write(&7i64).schema).unwrap().is_exact());
}

#[test]
fn selecting_by_type_matches_on_the_type_name() {
    #[derive(EventPayload)]
    struct Size(u8, u8);
    #[derive(EventPayload)]
    #[payload(rename = "Point")]
    struct WidePoint(u16, u16);

    let written = write(&Moved(Point(1, 2)));
    let plan = Plan::by_type_name::<Point>(&written.schema).unwrap().unwrap();
    assert_eq!(plan.decode::<Point>(&written.bytes).unwrap(), Point(1, 2));
    assert!(Plan::by_type_name::<Size>(&written.schema).is_none());
    assert!(Plan::by_type_name::<WidePoint>(&written.schema).unwrap().is_err());
    assert!(Plan::by_type_name::<u8>(&written.schema).is_none());
    assert!(Plan::by_type_name::<()>(&written.schema).is_none());
    assert!(Plan::by_type_name::<u8>(&Schema::of::<u8>().unwrap()).is_some());
}

#[test]
fn an_enum_can_outgrow_one_byte() {
    macro_rules! declare {
        ($($variant:ident)*) => {
            #[derive(EventPayload, Debug, PartialEq)]
            enum Narrow { $($variant),* }
            #[derive(EventPayload, Debug, PartialEq)]
            enum Wide { $($variant,)* Last }
        };
    }
    declare! {
        Aa Ab Ac Ad Ae Af Ag Ah Ai Aj Ak Al Am An Ao Ap Ba Bb Bc Bd Be Bf Bg Bh Bi Bj Bk Bl Bm Bn Bo Bp
        Ca Cb Cc Cd Ce Cf Cg Ch Ci Cj Ck Cl Cm Cn Co Cp Da Db Dc Dd De Df Dg Dh Di Dj Dk Dl Dm Dn Do Dp
        Ea Eb Ec Ed Ee Ef Eg Eh Ei Ej Ek El Em En Eo Ep Fa Fb Fc Fd Fe Ff Fg Fh Fi Fj Fk Fl Fm Fn Fo Fp
        Ga Gb Gc Gd Ge Gf Gg Gh Gi Gj Gk Gl Gm Gn Go Gp Ha Hb Hc Hd He Hf Hg Hh Hi Hj Hk Hl Hm Hn Ho Hp
        Ia Ib Ic Id Ie If Ig Ih Ii Ij Ik Il Im In Io Ip Ja Jb Jc Jd Je Jf Jg Jh Ji Jj Jk Jl Jm Jn Jo Jp
        Ka Kb Kc Kd Ke Kf Kg Kh Ki Kj Kk Kl Km Kn Ko Kp La Lb Lc Ld Le Lf Lg Lh Li Lj Lk Ll Lm Ln Lo Lp
        Ma Mb Mc Md Me Mf Mg Mh Mi Mj Mk Ml Mm Mn Mo Mp Na Nb Nc Nd Ne Nf Ng Nh Ni Nj Nk Nl Nm Nn No Np
        Oa Ob Oc Od Oe Of Og Oh Oi Oj Ok Ol Om On Oo Op Pa Pb Pc Pd Pe Pf Pg Ph Pi Pj Pk Pl Pm Pn Po Pp
    }
    assert_eq!((write(&Narrow::Pp).bytes, write(&Wide::Last).bytes), (vec![255], vec![0, 1]));
    assert_eq!(write(&Wide::Last).json(), r#""Last""#);
    assert_eq!(write(&(Narrow::Pp, 1u8)).read::<(Wide, u8)>().unwrap(), (Wide::Pp, 1));
    assert_eq!(write(&(Wide::Pp, 1u8)).read::<(Narrow, u8)>().unwrap(), (Narrow::Pp, 1));
}
