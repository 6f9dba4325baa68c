package layout

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
)

// byPosition returns the counterpart of a top-level field in a file without field ids, of a table without a name
// mapping. Java then numbers the file's top-level fields from 1. The result is nil if the file has too few.
//
// It fails where that reading is likely to be a mistake, which a rewrite would make final.
func (f *File) byPosition(n *Node) (*fileNode, error) {
	fields := f.root.children
	var found *fileNode
	if id := n.Field.ID; id >= 1 && id <= len(fields) {
		found = fields[id-1]
	}
	isNamesake := func(c *fileNode) bool { return strings.EqualFold(c.element.Name, n.Field.Name) }

	var doubt string
	switch {
	case slices.ContainsFunc(fields, isNamesake) && (found == nil || !isNamesake(found)):
		doubt = "is not in the place where Spark looks for it"
	case found != nil && n.Kind != Variant && found.kind != n.Kind:
		doubt = "is nested otherwise than the column in its place"
	case found != nil && holdsStruct(n):
		doubt = "has a struct, for which Spark reads NULL"
	default:
		return found, nil
	}
	return nil, fault.Errorf(fault.ErrUnsupported, "column %s %s", n.Name, doubt)
}

func holdsStruct(n *Node) bool {
	return n.Kind == Struct || (n.Kind != Variant && slices.ContainsFunc(n.Children, holdsStruct))
}
