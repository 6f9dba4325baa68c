package offload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/sqltext"
	"github.com/sinter/sinter/storage"
)

// order spells the sort_order argument.
func (s speller) order(order storage.Order) (string, error) {
	if order.Curve == storage.Hilbert {
		return "", errors.New("a Hilbert order")
	}
	spellTerm := s.sortTerm
	if order.Curve == storage.ZOrder {
		spellTerm = s.zOrderTerm
	}

	var terms []string
	for _, f := range order.Fields {
		term, err := spellTerm(f)
		if err != nil {
			return "", err
		}
		terms = append(terms, term)
	}
	if order.Curve == storage.ZOrder {
		return "zorder(" + strings.Join(terms, ", ") + ")", nil
	}
	return strings.Join(terms, ", "), nil
}

// needsQuotes reports whether a name cannot be part of an order. Spark drops
// the quotes of an order's columns, and then parses the names again.
func needsQuotes(name string) bool { return strings.ContainsAny(name, ".`") }

func (s speller) zOrderTerm(f table.SortField) (string, error) {
	path := pathTo(s.schema.Fields(), f.SourceID())
	typ, _ := s.schema.FindTypeByID(f.SourceID())
	_, isDecimal := typ.(iceberg.DecimalType)
	if isDecimal || len(path) != 1 || needsQuotes(path[0]) {
		return "", fmt.Errorf("a z-order by %s", strings.Join(path, "."))
	}
	return sqltext.QuoteName(path...), nil
}

func (s speller) sortTerm(f table.SortField) (string, error) {
	path := pathTo(s.schema.Fields(), f.SourceID())
	if path == nil || slices.ContainsFunc(path, needsQuotes) {
		return "", fmt.Errorf("an order by %q", strings.Join(path, "."))
	}

	term := sqltext.QuoteName(path...)
	switch t := f.Transform.(type) {
	case iceberg.IdentityTransform:
	case iceberg.BucketTransform:
		term = fmt.Sprintf("bucket(%d, %s)", t.NumBuckets, term)
	case iceberg.TruncateTransform:
		term = fmt.Sprintf("truncate(%d, %s)", t.Width, term)
	case iceberg.TimeTransform:
		term = fmt.Sprintf("%ss(%s)", t, term) // Spark's names are plural, as in days(ts).
	default:
		return "", fmt.Errorf("an order by the transform %q", t)
	}

	direction := strings.ToUpper(string(f.Direction))
	nulls := strings.ToUpper(strings.ReplaceAll(string(f.NullOrder), "-", " "))
	return term + " " + direction + " " + nulls, nil
}
