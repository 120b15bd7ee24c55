//! `#[payload(from_str)]`: recorded through `Display`, decoded through `FromStr`.

use std::fmt;
use std::str::FromStr;

use runtime_events::EventPayload;
use semver::Version;

use crate::encoding::allocations::bytes_allocated_writing;
use crate::support::{assert_round_trip, write};

#[derive(EventPayload, Debug, PartialEq)]
struct Released {
    #[payload(from_str)]
    version: Version,
}

#[derive(EventPayload)]
struct Text<'a> {
    version: &'a str,
}

#[test]
fn a_field_decodes_to_its_own_type() {
    let released = || Released { version: "1.2.3-rc.1".parse().unwrap() };
    assert_round_trip!(Vec<Released>, vec![released()], r#"[{ version: "1.2.3-rc.1" }]"#);
    assert_eq!(bytes_allocated_writing(&released()), 0);

    #[derive(EventPayload, Debug, PartialEq)]
    struct Any<T: fmt::Display + FromStr>(#[payload(from_str)] T);
    assert_round_trip!(Any<f32>, Any(1.5), r#""1.5""#);
}

#[test]
fn the_error_of_a_display_field_names_the_option_which_reads_the_same_records() {
    #[derive(EventPayload)]
    struct Shown {
        #[payload(display)]
        version: Version,
    }
    let written = write(&Shown { version: Version::new(1, 0, 0) });
    assert!(written.error::<Shown>().contains("write `#[payload(from_str)]` instead of `display`"));
    assert_eq!(written.read::<Released>().unwrap().version, Version::new(1, 0, 0));
}

#[test]
fn text_that_does_not_parse_is_quoted_with_the_cause() {
    let cause = "1.x".parse::<Version>().unwrap_err();
    assert_eq!(
        write(&Text { version: "1.x" }).error::<Released>(),
        format!(
            "cannot decode a payload: field `version`: cannot parse \"1.x\" as `semver::Version`: {cause}"
        )
    );
    let error = write(&Text { version: &"\x1b".repeat(3000) }).error::<Released>();
    assert!(error.len() < 700 && !error.contains(char::is_control), "{error}");
}

#[test]
fn the_parse_error_needs_no_display() {
    #[derive(Debug, PartialEq)]
    struct On;
    impl fmt::Display for On {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("on")
        }
    }
    impl FromStr for On {
        type Err = ();
        fn from_str(text: &str) -> Result<Self, ()> {
            if text == "on" { Ok(On) } else { Err(()) }
        }
    }
    #[derive(EventPayload, Debug, PartialEq)]
    struct Switch(#[payload(from_str)] On);

    assert_round_trip!(Switch, Switch(On), r#""on""#);
    assert!(write(&"off").error::<Switch>().ends_with("::On`"));
}
