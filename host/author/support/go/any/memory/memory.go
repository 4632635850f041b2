// Package memory allocates for the bindings. `heddle policy build` rewrites this file.
//
// While the host copies arguments in, a component may not call out, but Go's collector would read
// the clock. So arguments go outside Go's heap. They are never freed: an instance serves one call.
package memory

import (
	"runtime"
	"unsafe"
)

const page = 64 << 10

// The unused part of the last pages taken.
var (
	free unsafe.Pointer
	left uintptr
)

//go:linkname sbrk runtime.sbrk
func sbrk(size uintptr) unsafe.Pointer

// Allocate returns zeroed memory that fits any alignment.
func Allocate(_ *runtime.Pinner, size, _ uintptr) unsafe.Pointer {
	size = (max(size, 1) + 7) &^ 7
	if size > left {
		left = (size + page - 1) &^ (page - 1)
		if free = sbrk(left); free == nil {
			panic("out of memory")
		}
	}
	block := free
	free, left = unsafe.Add(free, size), left-size
	return block
}

// Unpin is called by the bindings, but the collector does not know this memory.
func Unpin() {}

//go:wasmexport cabi_realloc
func reallocate(old unsafe.Pointer, oldSize, align, size uintptr) unsafe.Pointer {
	block := Allocate(nil, size, align)
	if oldSize > 0 {
		copy(unsafe.Slice((*byte)(block), size), unsafe.Slice((*byte)(old), oldSize))
	}
	return block
}
