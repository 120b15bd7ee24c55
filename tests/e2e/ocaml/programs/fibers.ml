(* A small scheduler that writes Eio's events, in Eio's encoding and order, and a program on it.
   Each request takes a mutex, and one of them finds it held for long. With the argument "stuck",
   the program then deadlocks on one domain, and blocks inside a fiber on another. *)

module Trace = struct
  open Runtime_events
  type User.tag += Eio

  let custom name add =
    let encode bytes value =
      let buffer = Buffer.create 16 in
      add buffer value;
      let length = min (Buffer.length buffer) (Bytes.length bytes) in
      Buffer.blit buffer 0 bytes 0 length;
      length
    in
    let ty = Type.register ~encode ~decode:(fun _ _ -> failwith "only written") in
    User.write (User.register name Eio ty)

  let add_id buffer id = Buffer.add_int64_le buffer (Int64.of_int id)
  let with_id name add = custom name (fun buffer (id, rest) -> add_id buffer id; add buffer rest)
  let plain name ty = User.write (User.register name Eio ty)

  let create_fiber = with_id "eio.create_fiber" add_id
  let create_cc = with_id "eio.create_cc" Buffer.add_uint8
  let create_obj = with_id "eio.create_obj" Buffer.add_uint8
  let name = with_id "eio.name" Buffer.add_string
  let error = with_id "eio.error" Buffer.add_string
  let log = custom "eio.log" Buffer.add_string
  let enter_span = custom "eio.enter_span" Buffer.add_string
  let suspend_fiber = custom "eio.suspend_fiber" Buffer.add_string
  let exit_span = plain "eio.exit_span" Type.unit
  let exit_cc = plain "eio.exit_cc" Type.unit
  let fiber = plain "eio.fiber" Type.int
  let exit_fiber = plain "eio.exit_fiber" Type.int
  let try_get = plain "eio.try_get" Type.int
  let get = plain "eio.get" Type.int
  let put = plain "eio.put" Type.int
  let domain_spawn = plain "eio.domain_spawn" Type.int
  let suspend_domain = plain "eio.suspend_domain" Type.span

  (* Ids start where an int event no longer holds them whole. *)
  let next_id = Atomic.make (1 lsl 32)
  let new_id () = Atomic.fetch_and_add next_id 1
  let span name f = enter_span name; Fun.protect f ~finally:exit_span
end

type _ Effect.t +=
  | Suspend : (int -> (unit -> unit) -> unit) -> unit Effect.t
  | Sleep : float -> unit Effect.t
  | Fork : int * (unit -> unit) -> unit Effect.t

let new_fiber context =
  let id = Trace.new_id () in
  Trace.create_fiber (id, context);
  id

(* Runs fibers until none can run again. *)
let run main =
  let ready = ref [] and timers = ref [] in
  let rec next () =
    match !ready, !timers with
    | resume :: rest, _ -> ready := rest; resume ()
    | [], (due, resume) :: rest ->
      timers := rest;
      Trace.suspend_domain Begin;
      Unix.sleepf (max 0. (due -. Unix.gettimeofday ()));
      Trace.suspend_domain End;
      resume ()
    | [], [] -> ()
  in
  let rec start id body =
    let resume k () = Trace.fiber id; Effect.Deep.continue k () in
    Trace.fiber id;
    match body () with
    | () -> Trace.exit_fiber id; next ()
    | effect Suspend register, k -> register id (fun () -> ready := !ready @ [ resume k ]); next ()
    | effect Fork (child, body), k -> ready := resume k :: !ready; start child body
    | effect Sleep seconds, k ->
      let timer = (Unix.gettimeofday () +. seconds, resume k) in
      timers := List.merge (fun (a, _) (b, _) -> compare a b) !timers [ timer ];
      next ()
  in
  let root = Trace.new_id () in
  Trace.create_cc (root, 6);
  start (new_fiber root) main

let suspend operation register = Trace.suspend_fiber operation; Effect.perform (Suspend register)
let sleep seconds = Trace.suspend_fiber "sleep"; Effect.perform (Sleep seconds)

type switch = { context : int; mutable fibers : int; mutable wake : unit -> unit }

let switch name body =
  let sw = { context = Trace.new_id (); fibers = 0; wake = ignore } in
  Trace.create_cc (sw.context, 3);
  Trace.name (sw.context, name);
  (try body sw with Failure _ as failure -> Trace.error (sw.context, Printexc.to_string failure));
  if sw.fibers > 0 then begin
    Trace.try_get sw.context;
    suspend "Switch.await_idle" (fun _ wake -> sw.wake <- wake)
  end;
  Trace.get sw.context;
  Trace.exit_cc ()

let fork sw body =
  sw.fibers <- sw.fibers + 1;
  let finish () = sw.fibers <- sw.fibers - 1; if sw.fibers = 0 then sw.wake () in
  Effect.perform (Fork (new_fiber sw.context, fun () -> body (); finish ()))

type mutex = { id : int; mutable is_locked : bool; waiters : (unit -> unit) Queue.t }

let mutex name =
  let id = Trace.new_id () in
  Trace.create_obj (id, 19);
  Trace.name (id, name);
  { id; is_locked = false; waiters = Queue.create () }

let locked mutex body =
  if mutex.is_locked then begin
    Trace.try_get mutex.id;
    suspend "Mutex.lock" (fun _ wake -> Queue.add wake mutex.waiters)
  end;
  mutex.is_locked <- true;
  Trace.get mutex.id;
  body ();
  Trace.put mutex.id;
  match Queue.take_opt mutex.waiters with Some wake -> wake () | None -> mutex.is_locked <- false

let on_new_domain parent main = Domain.spawn (fun () -> Trace.domain_spawn parent; run main)

let serve () =
  let sessions = mutex "sessions" in
  for number = 1 to 50 do
    switch "server" @@ fun sw ->
    if number = 30 then
      fork sw (fun () -> Trace.span "refresh" (fun () -> locked sessions (fun () -> sleep 0.5)));
    fork sw (fun () ->
        Trace.span "request" @@ fun () ->
        Trace.span "auth" (fun () -> locked sessions ignore);
        sleep 0.001;
        Trace.span "render" Gc.minor)
  done;
  switch "upload" (fun _ -> Trace.log "disk is full"; failwith "no space");
  suspend "run-domain" @@ fun parent wake ->
  Domain.join (on_new_domain parent (fun () -> Trace.span "compress" (fun () -> sleep 0.001)));
  wake ()

let deadlock () =
  let accounts = mutex "accounts" and ledger = mutex "ledger" in
  let take name first second () =
    Trace.span name (fun () -> locked first (fun () -> sleep 0.001; locked second ignore))
  in
  switch "bank" @@ fun sw ->
  fork sw (take "transfer" accounts ledger);
  fork sw (take "audit" ledger accounts);
  while Queue.is_empty accounts.waiters || Queue.is_empty ledger.waiters do sleep 0.001 done;
  suspend "run-domain" @@ fun parent _ ->
  let prompt () = print_endline "checkpoint"; ignore (In_channel.input_line stdin) in
  Domain.join (on_new_domain parent (fun () -> Trace.span "prompt" prompt))

let () = run (fun () -> serve (); if Array.mem "stuck" Sys.argv then deadlock ())
