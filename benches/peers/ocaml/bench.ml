(* OCaml's Runtime_events, with its default ring of 512 KiB. Usage: on|off|read CASE *)

module R = Runtime_events

(* In src/lib.rs *)
external time_writing : unit -> int = "bench_writing"
external time_reading : unit -> unit = "bench_reading"
external batch_size : unit -> int = "bench_batch_size"

type four = { a : int; b : int; c : int; d : int }

let four_type =
  let set buffer at value = Bytes.set_int64_le buffer at (Int64.of_int value) in
  let get buffer at = Int64.to_int (Bytes.get_int64_le buffer at) in
  R.Type.register
    ~encode:(fun buffer { a; b; c; d } ->
      set buffer 0 a; set buffer 8 b; set buffer 16 c; set buffer 24 d; 32)
    ~decode:(fun buffer _ ->
      { a = get buffer 0; b = get buffer 8; c = get buffer 16; d = get buffer 24 })

type R.User.tag += Bench

let unit_event = R.User.register "unit" Bench R.Type.unit
let int_event = R.User.register "int" Bench R.Type.int
let four_event = R.User.register "four" Bench four_type
let span_event = R.User.register "span" Bench R.Type.span

let[@inline never] write_unit (_ : int) = R.User.write unit_event ()
let[@inline never] write_int value = R.User.write int_event value
let[@inline never] write_four a = R.User.write four_event { a; b = a + 1; c = a + 2; d = a + 3 }
let[@inline never] write_span (_ : int) = R.User.write span_event Begin; R.User.write span_event End

(* One loop each, so that the calls are direct, as they are in Rust. *)
let batch_of case =
  let rest = batch_size () - 1 in
  match case with
  | "unit" -> fun first -> for i = first to first + rest do write_unit i done
  | "int" -> fun first -> for i = first to first + rest do write_int i done
  | "four" -> fun first -> for i = first to first + rest do write_four i done
  | "span" -> fun first -> for i = first to first + rest do write_span i done
  | _ -> failwith ("there is no case " ^ case)

let delivered = ref 0
let lost_words = ref 0
let sum = ref 0

let callbacks =
  let got value = incr delivered; sum := !sum + value in
  R.Callbacks.(
    create ~lost_events:(fun _ words -> lost_words := !lost_words + words) ()
    |> add_user_event R.Type.unit (fun _ _ _ () -> got 0)
    |> add_user_event R.Type.int (fun _ _ _ value -> got value)
    |> add_user_event four_type (fun _ _ _ four -> got four.a)
    |> add_user_event R.Type.span (fun _ _ _ _ -> got 0))

let read cursor =
  delivered := 0; lost_words := 0; sum := 0;
  ignore (R.read_poll cursor callbacks None);
  !sum

let started_cursor () =
  R.start ();
  let cursor = R.create_cursor None in
  ignore (read cursor);
  cursor

(* OCaml counts loss in words, and the collector's records and padding are among them. *)
let check_recorded cursor case calls =
  let records, words_each =
    match case with
    | "unit" -> (calls, 2)
    | "int" -> (calls, 3)
    | "span" -> (2 * calls, 2)
    | _ -> (calls, 7)
  in
  ignore (read cursor);
  if !delivered = 0 || !delivered + (!lost_words / words_each) < records then
    Printf.ksprintf failwith "wrote %d records, but read %d and lost %d words" records !delivered
      !lost_words

let () =
  let case = Sys.argv.(2) in
  Callback.register "batch" (batch_of case);
  match Sys.argv.(1) with
  | "off" -> ignore (time_writing ()); assert (R.path () = None)
  | "on" ->
      let cursor = started_cursor () in
      check_recorded cursor case (time_writing ())
  | "read" ->
      let cursor = started_cursor () in
      Callback.register "read" (fun () -> read cursor);
      time_reading ()
  | mode -> failwith ("there is no mode " ^ mode)
