;; An Extism allocation plugin for tests. `increment` edits the input in place, after the last
;; occurrence of the config value "a" (byte 97). `allocate` returns the input unchanged.
(module
  (import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
  (import "extism:host/env" "length" (func $length (param i64) (result i64)))
  (import "extism:host/env" "load_u8" (func $load_u8 (param i64) (result i32)))
  (import "extism:host/env" "store_u8" (func $store_u8 (param i64 i32)))
  (import "extism:host/env" "config_get" (func $config_get (param i64) (result i64)))
  (import "extism:host/env" "input_offset" (func $input_offset (result i64)))
  (import "extism:host/env" "output_set" (func $output_set (param i64 i64)))
  (import "extism:host/env" "error_set" (func $error_set (param i64)))
  (memory 1)
  (global $call_count (mut i32) (i32.const 0))

  (func $get_config (param $key i32) (result i64) (local $block i64)
    (call $store_u8 (local.tee $block (call $alloc (i64.const 1))) (local.get $key))
    (call $config_get (local.get $block)))

  ;; Returns the offset after the last match, and traps if there is none.
  (func $find_match_end (result i64) (local $pattern i64) (local $start i64) (local $index i64)
    (local.set $pattern (call $get_config (i32.const 97)))
    (local.set $start
      (i64.sub (i64.add (call $input_offset) (call $length (call $input_offset)))
               (call $length (local.get $pattern))))
    (loop $next
      (if (i32.eq (call $load_u8 (i64.add (local.get $start) (local.get $index)))
                  (call $load_u8 (i64.add (local.get $pattern) (local.get $index))))
        (then (local.set $index (i64.add (local.get $index) (i64.const 1))))
        (else (local.set $index (i64.const 0))
              (local.set $start (i64.sub (local.get $start) (i64.const 1)))))
      (br_if $next (i64.lt_u (local.get $index) (call $length (local.get $pattern)))))
    (i64.add (local.get $start) (local.get $index)))

  (func $output_input (export "allocate")
    (call $output_set (call $input_offset) (call $length (call $input_offset))))

  ;; Adds the number of calls on this instance to the digit after the match.
  (func (export "increment") (local $offset i64)
    (global.set $call_count (i32.add (global.get $call_count) (i32.const 1)))
    (local.set $offset (call $find_match_end))
    (call $store_u8 (local.get $offset)
                    (i32.add (call $load_u8 (local.get $offset)) (global.get $call_count)))
    (call $output_input))

  ;; Failure modes: an error with the config value "a", no output, a timeout and the memory limit.
  (func (export "fail") (call $error_set (call $get_config (i32.const 97))))
  (func (export "no_output"))
  (func (export "spin") (loop (br 0)))
  (func (export "grow") (drop (memory.grow (i32.const 2000)))))
