// Package coverage tells the host which of the author's lines a call has reached. Only a build for
// `heddle policy test --coverage` registers any. `heddle policy build` rewrites this file.
package coverage

import "heddle/host"

// File is one source with the counters that `go tool cover` has added to it.
type File struct {
	Path string
	// Counts has a number for each block, and Positions three: its first line, its last, and columns.
	Counts, Positions []uint32
	// Lines are those with code on them.
	Lines []uint32
}

// Files are the author's sources.
var Files []File

// Report sends the counters as they stand.
func Report() {
	for _, file := range Files {
		var lines []host.Line
		for block, count := range file.Counts {
			for _, line := range file.Lines {
				if file.Positions[3*block] <= line && line <= file.Positions[3*block+1] {
					lines = append(lines, host.Line{Number: line, Reached: count > 0})
				}
			}
		}
		host.Cover(file.Path, lines)
	}
}
