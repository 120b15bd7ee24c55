(* Writes each kind of user event, runs both collectors and a second domain. It then waits
   inside a span until a line arrives on standard input, and writes COUNT more ints.

   producer [COUNT]

   tests/e2e/support/ocaml_fixture.rs explains how the committed ring file was made from this. *)

open Runtime_events

type User.tag += Known

let rgb =
  let encode bytes (red, green, blue) =
    List.iteri (Bytes.set_uint8 bytes) [ red; green; blue ];
    3
  in
  Type.register ~encode ~decode:(fun _ _ -> (0, 0, 0))

let tick = User.register "ml.tick" Known Type.unit
let number = User.register "ml.number" Known Type.int
let work = User.register "ml.work" Known Type.span
let colour = User.register "ml.colour" Known rgb
let _never_written = User.register "ml.silent" Known Type.unit

let keep_through_a_collection length =
  let kept = List.init length Fun.id in
  Gc.minor ();
  ignore (Sys.opaque_identity kept)

let () =
  User.write tick ();
  User.write number (-7);
  User.write colour (255, 128, 0);
  User.write work Type.Begin;
  keep_through_a_collection 1000;
  Domain.join (Domain.spawn (fun () -> User.write number 1; keep_through_a_collection 500));
  Gc.major ();
  print_endline "checkpoint";
  ignore (In_channel.input_line stdin);
  User.write work Type.End;
  let count = if Array.length Sys.argv > 1 then int_of_string Sys.argv.(1) else 0 in
  for index = 1 to count do User.write number index done
