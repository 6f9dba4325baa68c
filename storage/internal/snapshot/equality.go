package snapshot

import (
	"slices"

	"github.com/sinter/sinter/internal/runs"
	"github.com/sinter/sinter/storage/internal/primitive"
)

// mostCompared is how many delete files are compared one by one with a data file. If more
// may apply to it, it is taken to be subject to all that are newer. That changes no row, since
// reading compares the keys themselves, and it keeps time and memory in line with the number of files.
const mostCompared = 128

// An equalityGroup is the equality-delete files that have the same scope and the same key columns.
// It uses column statistics to rule out those whose keys a data file cannot hold.
type equalityGroup struct {
	files   []*File // oldest first
	start   int     // the position of the first among all delete files
	columns []keyColumn
	ranges  [][]keyRange // for each file, those of the columns

	// tree is a balanced search tree of the files by the lower bound of their first column. The
	// root of each part of it is in the middle. It is empty if there are few files.
	tree []treeNode
}

// A treeNode has the bounds of one file. A nil bound is no limit.
type treeNode struct {
	file         int
	lower, upper any
	highest      any // the greatest upper bound of this node and those below it
}

func newEqualityGroup(files []*File, start int, columns []keyColumn) *equalityGroup {
	g := &equalityGroup{files: files, start: start, columns: columns}
	for _, d := range files {
		g.ranges = append(g.ranges, rangesOf(d, columns))
	}
	if len(files) <= mostCompared || len(columns) == 0 {
		return g
	}

	for i, ranges := range g.ranges {
		node := treeNode{file: i}
		// A NULL matches a NULL whatever the bounds are.
		if ranges[0].noNulls {
			node.lower = ranges[0].lower
			node.upper = ranges[0].upper
		}
		g.tree = append(g.tree, node)
	}
	slices.SortFunc(g.tree, func(a, b treeNode) int { return primitive.CompareNullsFirst(a.lower, b.lower) })
	setHighest(g.tree)
	return g
}

// setHighest fills in the field highest of a tree that is not empty, and returns that of its root.
func setHighest(tree []treeNode) any {
	middle := len(tree) / 2
	highest := tree[middle].upper
	for _, side := range [...][]treeNode{tree[:middle], tree[middle+1:]} {
		if len(side) == 0 {
			continue
		}
		if bound := setHighest(side); bound == nil || below(highest, bound) {
			highest = bound
		}
	}
	tree[middle].highest = highest
	return highest
}

// appendMatches appends the positions of the files that may delete a row of a data file.
func (g *equalityGroup) appendMatches(found []runs.Run, dataFile *File) []runs.Run {
	// An equality delete spares the rows of its own commit, which is how an upsert works.
	first := olderThan(g.files, dataFile.Sequence+1)
	if first == len(g.files) {
		return found
	}
	stored := rangesOf(dataFile, g.columns)
	candidates, few := g.candidates(first, stored)
	if !few {
		return append(found, runs.Run{Start: g.start + first, End: g.start + len(g.files)})
	}

	var matches runs.Set
	for _, i := range candidates {
		if i >= first && mayShareKey(stored, g.ranges[i]) {
			matches = matches.With(runs.One(g.start + i))
		}
	}
	return append(found, matches...)
}

// candidates returns, in order, some files among which are all from first on that may have
// a key in the stored ranges. It reports false if they are too many to compare.
func (g *equalityGroup) candidates(first int, stored []keyRange) (files []int, few bool) {
	if len(g.files)-first <= mostCompared {
		newer := runs.Set{{Start: first, End: len(g.files)}}
		return slices.Collect(newer.All()), true
	}
	if len(g.tree) == 0 {
		return nil, false
	}
	files = appendOverlapping(nil, g.tree, stored[0])
	if len(files) > mostCompared {
		return nil, false
	}
	slices.Sort(files)
	return files, true
}

// appendOverlapping appends the files of a tree whose bounds overlap r, until there are too many.
func appendOverlapping(files []int, tree []treeNode, r keyRange) []int {
	if len(tree) == 0 || len(files) > mostCompared {
		return files
	}
	middle := len(tree) / 2
	root := &tree[middle]
	if below(root.highest, r.lower) {
		return files
	}
	files = appendOverlapping(files, tree[:middle], r)
	if below(r.upper, root.lower) {
		return files
	}
	if !below(root.upper, r.lower) {
		files = append(files, root.file)
	}
	return appendOverlapping(files, tree[middle+1:], r)
}
