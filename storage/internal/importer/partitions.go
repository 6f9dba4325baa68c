package importer

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/storage/internal/hivefolder"
	"github.com/sinter/sinter/storage/internal/partition"
)

// selectFiles returns the files of a folder that pass the filter, each with its partition.
func (im *Import) selectFiles(folder hivefolder.Folder) ([]File, error) {
	spec, err := im.specFor(folder.Columns)
	if err != nil {
		return nil, err
	}
	filter, err := im.parseFilter(spec)
	if err != nil {
		return nil, err
	}

	var files []File
	for _, f := range folder.Files {
		values := map[int]any{}
		for i, field := range spec.Fields {
			values[field.FieldID], err = im.parseValue(field, f.Values[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.Location, err)
			}
		}
		tuple, err := spec.Tuple(values)
		if err != nil {
			return nil, err
		}
		if passes(values, filter) {
			files = append(files, File{Location: f.Location, Partition: tuple, Size: f.Size})
		}
	}

	if len(files) == 0 && len(spec.Fields) > 0 {
		return nil, fault.Errorf(fault.ErrInvalid, "no partition of %s matches the filter", im.opts.Location)
	}
	return files, nil
}

// specFor returns a spec that partitions by just these columns. It prefers the table's current one.
func (im *Import) specFor(columns []string) (*partition.Spec, error) {
	matches := func(f partition.Field, column string) bool {
		fullName, _ := im.view.Schema.FindColumnName(f.Source.ID)
		topLevel := fullName == f.Source.Name
		return f.Identity() && topLevel && strings.EqualFold(f.Name, column)
	}

	specs := im.view.Specs
	current := im.view.Metadata.DefaultPartitionSpec()
	ids := append([]int{current}, slices.Sorted(maps.Keys(specs))...)
	for _, id := range ids {
		if slices.EqualFunc(specs[id].Fields, columns, matches) {
			return specs[id], nil
		}
	}
	return nil, fault.Errorf(fault.ErrInvalid, "%s is partitioned by (%s), and %s by (%s); "+
		"the table needs a spec of the same top-level columns in the same order, without transforms",
		im.opts.Location, strings.Join(columns, ", "), im.table.Name(), fieldNames(specs[current]))
}

// parseFilter returns the values that the filter asks for, by partition field id.
func (im *Import) parseFilter(spec *partition.Spec) (map[int]any, error) {
	filter := map[int]any{}
	for _, name := range slices.Sorted(maps.Keys(im.opts.Filter)) {
		i := slices.IndexFunc(spec.Fields, func(f partition.Field) bool { return f.Name == name })
		if i < 0 {
			return nil, fault.Errorf(fault.ErrInvalid,
				"cannot filter by %q: the folder's partition columns are (%s)", name, fieldNames(spec))
		}
		field := spec.Fields[i]
		value, err := im.parseValue(field, im.opts.Filter[name])
		if err != nil {
			return nil, fmt.Errorf("partition filter: %w", err)
		}
		filter[field.FieldID] = value
	}
	return filter, nil
}

// passes reports whether a partition has all the values of a filter.
func passes(values, filter map[int]any) bool {
	for id, want := range filter {
		if !reflect.DeepEqual(want, values[id]) {
			return false
		}
	}
	return true
}

func (im *Import) parseValue(f partition.Field, text string) (any, error) {
	if text == hivefolder.Null {
		return nil, nil
	}
	literal, err := im.opts.Parse(text, f.Type)
	if err != nil {
		return nil, fmt.Errorf("partition column %s: %w", f.Name, err)
	}
	return literal.Any(), nil
}

func fieldNames(spec *partition.Spec) string {
	names := make([]string, len(spec.Fields))
	for i, f := range spec.Fields {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}
