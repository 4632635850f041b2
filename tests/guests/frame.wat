;; A sharing policy that lends partition 1 to partition 0 until 10s, and then calls $misbehave.
;; The tests close the module after one of the other files here, which defines that function.
(module
  (import "heddle:policy/host@0.1.0" "log" (func $log (param i32 i32)))
  (memory (export "memory") 32)
  (table 1 funcref)

  ;; Arguments go in the second mebibyte, and are never freed.
  (global $next (mut i32) (i32.const 0x100000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  ;; Zeros are a valid answer: `ok`, with empty lists.
  (func (export "heddle:policy/sharing@0.1.0#validate") (param i32 i32) (result i32) (i32.const 0))

  ;; Writes a plan at 64 whose `count` grants start at 256. The first is from `lender` to partition 0.
  (func $plan (param $lender i32) (param $count i32) (result i32)
    (i32.store (i32.const 72) (i32.const 256))
    (i32.store (i32.const 76) (local.get $count))
    (i32.store (i32.const 256) (local.get $lender))
    (i32.store (i32.const 264) (i32.const 1))
    (i32.const 64))

  (func (export "heddle:policy/sharing@0.1.0#plan")
    (param i32 i32) (param $now i64) (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
    (if (i64.ge_u (local.get $now) (i64.const 10000)) (then (return (call $misbehave))))
    (call $plan (i32.const 1) (i32.const 1)))
