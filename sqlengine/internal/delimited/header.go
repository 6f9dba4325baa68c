package delimited

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxTitleRows is how many rows may stand above a header, beside those of IGNORE n LINES.
const maxTitleRows = 30

// A header is a row that has the name of every column.
type header struct {
	index  int      // among the file's records
	names  []string // without the empty ones at the end
	places []int    // the field of each column
}

// findHeader returns the header among a file's first records, or nil. It fails for a row that is
// nearly one, since the values could then go to the wrong columns.
func (f Format) findHeader(records []record, columns []string) (*header, error) {
	records = records[:min(len(records), f.Ignore+maxTitleRows)]
	var nearMiss error
	var above []record // the rows so far that would be loaded if there were no header
	for i, r := range records {
		ignored := i < f.Ignore
		names := headings(r.fields)
		places := placesOf(columns, names)
		if !slices.Contains(places, missing) {
			h := &header{index: i, names: names, places: places}
			return h, h.check(columns, above, r.line)
		}
		if nearMiss == nil && len(rowsOfData(above, len(columns))) == 0 {
			nearMiss = checkNearMiss(columns, places, r.line, ignored)
		}

		if ignored || r.empty() {
			continue
		}
		if len(columns) == 1 { // A later row with the one name may well be a value.
			break
		}
		above = append(above, r)
	}
	return nil, nearMiss
}

// headings returns a row's texts, without the empty ones at its end.
func headings(fields []Field) []string {
	var names []string
	for _, f := range fields {
		names = append(names, strings.TrimSpace(f.Text))
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	return names
}

// missing is the place of a column that a row does not name.
const missing = -1

// placesOf returns where each column's name is among names. An exact name wins over a similar one.
func placesOf(columns, names []string) []int {
	exact := map[string]int{}
	similar := map[string]int{}
	for i, name := range slices.Backward(names) {
		exact[name] = i
		similar[plainName(name)] = i
	}

	var places []int
	for _, column := range columns {
		place, ok := exact[column]
		if !ok {
			place, ok = similar[plainName(column)]
		}
		if !ok {
			place = missing
		}
		places = append(places, place)
	}
	return places
}

// nameNoise removes what may differ between a column's name and its heading in a file.
var nameNoise = strings.NewReplacer(" ", "", "_", "", "-", "", `"`, "", "@", "", "\u00a0", "")

func plainName(name string) string { return strings.ToLower(nameNoise.Replace(name)) }

// check fails if the header leaves open which field is a column's, or where the data starts.
func (h *header) check(columns []string, above []record, line int) error {
	skipped := placesOf(columns, h.skipped())
	for i, column := range columns {
		if skipped[i] != missing || slices.Index(h.places, h.places[i]) != i {
			return errorAt(line, "the header does not have exactly one field for the column %s; rename one", column)
		}
	}
	if data := rowsOfData(above, len(h.names)); len(data) > 0 {
		return errorAt(data[0].line, "cannot tell whether this is a title or data, since the header is on line %d; "+
			"add IGNORE %d LINES to skip it, or remove the header to load it", line, h.index)
	}
	return nil
}

// skipped returns the names of the fields that go to no column.
func (h *header) skipped() []string {
	var names []string
	for i, name := range h.names {
		if !slices.Contains(h.places, i) {
			names = append(names, name)
		}
	}
	return names
}

// rowsOfData returns the records that do not look like titles in a file of that width. A title starts
// with words. It has one value, or two as in "Exported,2024-01-31", or one for each group of columns.
func rowsOfData(records []record, width int) []record {
	most := min(width-1, max(2, width/2))
	return slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		values := slices.DeleteFunc(headings(r.fields), func(text string) bool { return text == "" })
		startsWithNumber := len(values) > 0 && isNumber(values[0])
		return len(values) <= most && !startsWithNumber
	})
}

func isNumber(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

// checkNearMiss fails for a row that names at least half of the columns, but not all. Such a row
// may be ignored if the names that it has are in their places, as the fields then go by position.
func checkNearMiss(columns []string, places []int, line int, ignored bool) error {
	var found, lacking []string
	inOrder := true
	for i, place := range places {
		if place == missing {
			lacking = append(lacking, columns[i])
			continue
		}
		found = append(found, columns[i])
		inOrder = inOrder && place == i
	}

	if len(found) < len(lacking) || inOrder && (ignored || len(found) == 1) {
		return nil
	}
	advice := fmt.Sprintf("rename its fields, or list the columns to load, as in (%s)", strings.Join(found, ", "))
	if inOrder {
		advice += fmt.Sprintf("; to load by position, add IGNORE %d LINES", line)
	}
	return errorAt(line, "the header lacks %s; %s", strings.Join(lacking, ", "), advice)
}
