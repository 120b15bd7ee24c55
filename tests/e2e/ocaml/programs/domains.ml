(* Three domains that allocate different amounts at once, then every way to force a collection.
   Each domain prints its own count: DOMAIN MINOR_WORDS PROMOTED_WORDS. *)

let all_spawned = Atomic.make false
let finished = Atomic.make 0
let wait_until holds = while not (holds ()) do Domain.cpu_relax () done

let allocate rounds =
  wait_until (fun () -> Atomic.get all_spawned);
  let kept = Array.make 64 [] in
  for round = 1 to rounds do
    kept.(round mod 64) <- List.init 1000 Fun.id
  done;
  (* Other domains' collections also promote this domain's words, so wait until all are done. *)
  Atomic.incr finished;
  wait_until (fun () -> Atomic.get finished = 3);
  Gc.minor ();
  let minor, promoted, _ = Gc.counters () in
  ((Domain.self_index () :> int), minor, promoted)

let () =
  let spawn rounds = Domain.spawn (fun () -> allocate rounds) in
  let domains = List.map spawn [ 500; 1000; 2000 ] in
  Atomic.set all_spawned true;
  List.map Domain.join domains
  |> List.iter (fun (index, minor, promoted) -> Printf.printf "%d %.0f %.0f\n" index minor promoted);
  Domain.join (Domain.spawn Gc.major);
  Gc.full_major ();
  Gc.compact ();
  ignore (Gc.stat ())
