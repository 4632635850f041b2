;; Its size in bytes does not fit 32 bits.
(type $vectors (array v128))
(func $misbehave (result i32) (array.len (array.new_default $vectors (i32.const 0x10000001))))
