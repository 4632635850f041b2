;; Makes 100 MiB of garbage, and then throws its answer through 1,000 frames.
(type $bytes (array i8))
(type $answer (struct (field i32)))
(tag $done (param (ref $answer)))
(func $descend (param $depth i32)
  (if (local.get $depth) (then (call $descend (i32.sub (local.get $depth) (i32.const 1)))))
  (throw $done (struct.new $answer (call $plan (i32.const 1) (i32.const 1)))))
(func $misbehave (result i32) (local $left i32)
  (local.set $left (i32.const 102400))
  (loop $again
    (drop (array.new_default $bytes (i32.const 1008)))
    (br_if $again (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
  (struct.get $answer 0
    (block $caught (result (ref $answer))
      (try_table (catch $done $caught) (call $descend (i32.const 1000)))
      (unreachable))))
