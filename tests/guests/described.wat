;; A whole sharing policy of WIT 0.2, which lends nothing. The tests fill in its description: three texts,
;; each padded with blanks to 256 bytes.
(module
  (memory (export "memory") 32)
  (data (i32.const 1024) "TEXTS")
  (func (export "heddle:policy/sharing@0.2.0#describe") (result i32)
    (call $text (i32.const 512) (i32.const 1024))
    (call $text (i32.const 520) (i32.const 1280))
    (call $text (i32.const 528) (i32.const 1536))
    (i32.const 512))

  (func $text (param $field i32) (param $start i32) (local $size i32)
    (loop $next
      (local.set $size (i32.add (local.get $size) (i32.const 1)))
      (br_if $next (i32.ne (i32.load8_u (i32.add (local.get $start) (local.get $size))) (i32.const 32))))
    (i32.store (local.get $field) (local.get $start))
    (i32.store offset=4 (local.get $field) (local.get $size)))

  (global $next (mut i32) (i32.const 0x10000))
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    (global.get $next)
    (global.set $next (i32.and (i32.add (i32.add (global.get $next) (local.get $size)) (i32.const 7)) (i32.const -8))))

  ;; Zeros are a valid answer to each.
  (func (export "heddle:policy/sharing@0.2.0#validate") (param i32 i32) (result i32) (i32.const 0))
  (func (export "heddle:policy/sharing@0.2.0#plan")
    (param i32 i32 f64 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32) (i32.const 0)))
