;; It throws one exception again and again, so it needs no memory.
(tag $oops)
(func $misbehave (result i32) (local $exception exnref)
  (local.set $exception
    (block $caught (result exnref) (try_table (catch_all_ref $caught) (throw $oops)) (unreachable)))
  (loop $again (try_table (catch_all $again) (throw_ref (local.get $exception))))
  (unreachable))
