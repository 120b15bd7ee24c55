(* Does most of the major heap's work in calls of Gc.major_slice. *)

let () =
  let kept = Array.init 100_000 (fun index -> [ index ]) in
  for _ = 1 to 20 do ignore (Gc.major_slice 100_000) done;
  ignore (Sys.opaque_identity kept)
