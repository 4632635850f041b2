;; One instruction, but 16 MiB of work each time round.
(type $bytes (array (mut i8)))
(func $misbehave (result i32) (local $all (ref $bytes))
  (local.set $all (array.new_default $bytes (i32.const 0x1000000)))
  (loop $again
    (array.fill $bytes (local.get $all) (i32.const 0) (i32.const 1) (i32.const 0x1000000))
    (br $again))
  (unreachable))
