(* Prints a process's records as OCaml's own reader delivers them, one per line: RING KIND NAME VALUE.

   consumer step FOLDER PID      polls once each time a line arrives on standard input
   consumer follow FOLDER PID    polls in a loop until the process's ring_stop *)

open Runtime_events

type User.tag += Known

let print ring kind name value = Printf.printf "%d %s %s %s\n" ring kind name value
let read_only decode = Type.register ~encode:(fun _ _ -> 0) ~decode

(* Opaque bytes, and a derived Rust struct with the fields x: i32, y: i32. *)
let blob = read_only (fun bytes length -> Bytes.sub_string bytes 0 length)
let point = read_only (fun bytes _ -> (Bytes.get_int32_le bytes 0, Bytes.get_int32_le bytes 4))

let () =
  ignore (User.register "peer.blob" Known blob);
  ignore (User.register "peer.point" Known point);
  (* The Rust program declares this name as an int, then as a unit, then as a custom event. *)
  ignore (User.register "peer.twice" Known Type.int)

let stopped = ref false

let callbacks =
  let phase kind ring _ phase = print ring kind (runtime_phase_name phase) "-" in
  let user typ kind show =
    Callbacks.add_user_event typ (fun ring _ event value ->
        print ring kind (User.name event) (show value))
  in
  let numbers counts = String.concat "," (List.map string_of_int (Array.to_list counts)) in
  Callbacks.create ~runtime_begin:(phase "begin") ~runtime_end:(phase "end")
    ~runtime_counter:(fun ring _ counter value ->
      print ring "counter" (runtime_counter_name counter) (string_of_int value))
    ~alloc:(fun ring _ counts -> print ring "alloc" "-" (numbers counts))
    ~lifecycle:(fun ring _ step id ->
      if step = EV_RING_STOP then stopped := true;
      print ring "lifecycle" (lifecycle_name step) (Option.fold ~none:"-" ~some:string_of_int id))
    ~lost_events:(fun ring words -> print ring "lost" "-" (string_of_int words))
    ()
  |> user Type.unit "unit" (fun () -> "-")
  |> user Type.int "int" string_of_int
  |> user Type.span "span" (function Type.Begin -> "begin" | Type.End -> "end")
  |> user blob "custom" (Printf.sprintf "%S")
  |> user point "custom" (fun (x, y) -> Printf.sprintf "%ld,%ld" x y)

let () =
  let cursor = create_cursor (Some (Sys.argv.(2), int_of_string Sys.argv.(3))) in
  let poll () = ignore (read_poll cursor callbacks None) in
  print_endline "checkpoint";
  if Sys.argv.(1) = "follow" then (
    while not !stopped do poll () done;
    poll ())
  else
    while In_channel.input_line stdin <> None do
      poll ();
      print_endline "checkpoint"
    done
