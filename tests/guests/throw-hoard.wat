;; Each exception is an object in the GC heap.
(tag $heavy (param v128 v128 v128 v128))
(func $misbehave (result i32) (local $load v128)
  (loop $again
    (try_table (catch_all $again)
      (throw $heavy (local.get $load) (local.get $load) (local.get $load) (local.get $load))))
  (unreachable))
