package predicate

import (
	"fmt"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/sqltext"
)

// TableName splits an identifier such as cat.db.`t.x` into its parts. A part may also be in double quotes.
func TableName(text string) ([]string, error) {
	parts, err := splitName(strings.TrimSpace(text))
	if err != nil {
		return nil, fault.Errorf(fault.ErrInvalid,
			"table name %q: %w; write [catalog.][database.]table, with backquotes around a part that has other "+
				"characters than letters, digits and _", abbreviate(text), err)
	}
	return parts, nil
}

// splitName reads text that is a dotted name and nothing else, not even a comment.
func splitName(text string) ([]string, error) {
	lexer := sqltext.NewLexer(text, sqltext.Options{AnsiQuotes: true})
	first, err := lexer.NamePart()
	if err != nil {
		return nil, err
	}
	parts, err := dottedName(lexer, first)
	if err != nil {
		return nil, err
	}
	if rest := text[lexer.Offset():]; rest != "" {
		return nil, fmt.Errorf("unexpected %q", abbreviate(rest))
	}
	return parts, nil
}

// A column is a top-level field or, at any depth, a field of a struct.
type column struct {
	name string // dotted
	typ  iceberg.Type
}

func (c column) ref() iceberg.Reference { return iceberg.Reference(c.name) }

// columns lists all that a predicate can name in a schema.
type columns []column

func columnsOf(schema *iceberg.Schema) columns {
	return appendColumns(nil, "", schema.Fields())
}

func appendColumns(cols columns, prefix string, fields []iceberg.NestedField) columns {
	for _, f := range fields {
		cols = append(cols, column{name: prefix + f.Name, typ: f.Type})
		if nested, ok := f.Type.(*iceberg.StructType); ok {
			cols = appendColumns(cols, prefix+f.Name+".", nested.FieldList)
		}
	}
	return cols
}

// matching returns the column of that exact name, else those of that name in any letter case.
func (cols columns) matching(name string) columns {
	var found columns
	for _, c := range cols {
		if c.name == name {
			return columns{c}
		}
		if strings.EqualFold(c.name, name) {
			found = append(found, c)
		}
	}
	return found
}

// find returns the one column of that name, if a predicate can test it.
func (cols columns) find(name string) (column, error) {
	found := cols.matching(name)
	switch {
	case len(found) == 0:
		return column{}, fault.Errorf(fault.ErrNoColumn, "unknown column %q; the columns are %s",
			abbreviate(name), cols)
	case len(found) > 1:
		return column{}, fmt.Errorf("column %q is ambiguous; spell it as one of %s", name, found)
	case !ordered(found[0].typ):
		return column{}, fmt.Errorf("column %s has the type %s; "+
			"only primitive columns and fields of structs can be tested", found[0].name, found[0].typ.Type())
	}
	return found[0], nil
}

func (cols columns) String() string {
	names := make([]string, len(cols))
	for i, c := range cols {
		names[i] = c.name
	}
	return strings.Join(names, ", ")
}
