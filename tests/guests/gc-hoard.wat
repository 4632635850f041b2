;; A list without end.
(type $cell (struct (field (ref null $cell))))
(func $misbehave (result i32) (local $list (ref null $cell))
  (loop $again (local.set $list (struct.new $cell (local.get $list))) (br $again))
  (unreachable))
