;; Each throw passes 5,000 frames whose handlers are for another tag.
(tag $oops)
(tag $other)
(func $descend (param $depth i32)
  (if (i32.eqz (local.get $depth)) (then (throw $oops)))
  (block $never (try_table (catch $other $never) (call $descend (i32.sub (local.get $depth) (i32.const 1))))))
(func $misbehave (result i32)
  (loop $again (try_table (catch $oops $again) (call $descend (i32.const 5000))))
  (unreachable))
