;; A sharing policy that lends partition 1 to partition 0, and keeps the state that it is given.
;; An empty state becomes `SEED`, which the tests replace. It faults on a state that begins with `x`,
;; and writes such a state under any config but `{}`.
(module
  (import "heddle:policy/host@0.1.0" "log" (func $log (param i32 i32)))
  (memory (export "memory") 32)
  (data (i32.const 1024) "SEEDx")
  (data (i32.const 2048) "panicked at lib.rs:1:1:" "a bad ledger" "note: run with RUST_BACKTRACE=1")

  ;; As a panic in Rust does it.
  (func $panic
    (call $log (i32.const 2048) (i32.const 23))
    (call $log (i32.const 2071) (i32.const 12))
    (call $log (i32.const 2083) (i32.const 31))
    (unreachable))

  (global $next (mut i32) (i32.const 0x100000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func (export "heddle:policy/sharing@0.1.0#validate") (param i32 i32) (result i32) (i32.const 0))

  (func $leave (param $state i32) (param $size i32)
    (i32.store (i32.const 104) (local.get $state))
    (i32.store (i32.const 108) (local.get $size)))

  (func (export "heddle:policy/sharing@0.1.0#plan")
    (param i32) (param $config_size i32) (param i64 i32 i32 i32 i32 i32 i32)
    (param $state i32) (param $size i32) (param i32 i32) (result i32)
    (call $leave (i32.const 1024) (i32.const 4))
    (if (local.get $size) (then
      (if (i32.eq (i32.load8_u (local.get $state)) (i32.const 120)) (then (call $panic)))
      (call $leave (local.get $state) (local.get $size))))
    (if (i32.gt_u (local.get $config_size) (i32.const 2)) (then (call $leave (i32.const 1028) (i32.const 1))))
    ;; The plan is at 64, and its one grant at 256.
    (i32.store (i32.const 72) (i32.const 256))
    (i32.store (i32.const 76) (i32.const 1))
    (i32.store (i32.const 256) (i32.const 1))
    (i32.store (i32.const 264) (i32.const 1))
    (i32.const 64)))
