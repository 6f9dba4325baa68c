package predicate

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/internal/sqltext"
)

// patternParts map the parts of a pattern to Go's layouts. Spark has Java's letters,
// and MySQL and Trino have a percent sign before theirs.
var patternParts = map[string]string{
	"yyyy": "2006", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1", "dd": "02", "d": "2",
	"HH": "15", "mm": "04", "ss": "05", ".SSS": ".000", ".SSSSSS": ".000000", "XXX": "Z07:00", "'T'": "T", "'Z'": "Z",

	"%Y": "2006", "%M": "January", "%b": "Jan", "%m": "01", "%c": "1", "%d": "02", "%e": "2",
	"%H": "15", "%i": "04", "%s": "05", "%S": "05", "%T": "15:04:05", ".%f": ".000000",

	"-": "-", "/": "/", ":": ":", " ": " ", ".": ".", ",": ",",
}

var patternPart = regexp.MustCompile(`(?s)\.%f|%.|\.S+|'[^']*'|y+|M+|d+|H+|m+|s+|X+|.`)

// layoutsOf translates each part of a pattern such as 'yyyy-MM-dd' or '%Y-%m-%d'. A digit gets a quote before it.
func layoutsOf(v value) ([]string, error) {
	pattern, _ := v.(string)
	if pattern == "" {
		return nil, fmt.Errorf("%s is not a pattern", show(v))
	}
	hasPercent := strings.Contains(pattern, "%")
	var layouts []string
	for _, part := range patternPart.FindAllString(pattern, -1) {
		layout, ok := patternParts[part]
		isJavas := layout != part && !strings.Contains(part, "%")
		switch {
		case '0' <= part[0] && part[0] <= '9':
			layouts = append(layouts, "'"+part)
		case !ok || hasPercent && isJavas:
			return nil, unknown{fmt.Errorf("%q in the pattern %s is not supported", part, show(v))}
		default:
			layouts = append(layouts, layout)
		}
	}
	return layouts, nil
}

// parsed returns the first argument, which it reads by the second if there is one.
func (tr translator) parsed(args []value) (value, error) {
	text, isText := args[0].(string)
	if len(args) == 1 || !isText {
		return args[0], nil
	}
	layouts, err := layoutsOf(args[1])
	if err != nil {
		return nil, err
	}
	layout := strings.Join(layouts, "")
	// Go starts from the year 0, and Spark from 1970.
	t, err := time.ParseInLocation(layout, text, time.UTC)
	if err != nil || !slices.Contains(layouts, "2006") || strings.Contains(layout, "'") {
		return nil, fmt.Errorf("%s is not a date of the pattern %s", show(text), show(args[1]))
	}
	return dateTime{t: t, zoned: strings.Contains(layout, "Z07")}, nil
}

func (tr translator) dateFormat(args []value) (value, error) {
	m, err := tr.read(args[0])
	if err != nil {
		return nil, err
	}
	layouts, err := layoutsOf(args[1])
	if err != nil {
		return nil, err
	}
	t := m.t
	if m.zoned || slices.Contains(layouts, "Z07:00") {
		t = m.instant(tr.zoneOf(m)).In(tr.zoneOf(m))
	}
	var text strings.Builder
	for _, layout := range layouts {
		if digit, ok := strings.CutPrefix(layout, "'"); ok {
			text.WriteString(digit)
		} else {
			text.WriteString(t.Format(layout))
		}
	}
	return text.String(), nil
}

// toText is CAST(v AS STRING), for the values that the engines write alike.
func (tr translator) toText(v value) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case *big.Rat:
		if v.IsInt() {
			return v.Num().String(), nil
		}
	case dateTime:
		if v.isDate {
			return v.t.Format(time.DateOnly), nil
		}
		if tr.dialect == sqltext.Spark {
			return tr.clockOf(v).Format("2006-01-02 15:04:05.999999"), nil
		}
	}
	return "", unknown{fmt.Errorf("%s cannot be made a string here; use date_format, or quotes", show(v))}
}

func (tr translator) concat(args []value) (value, error) {
	var joined strings.Builder
	for _, arg := range args {
		text, err := tr.toText(arg)
		if err != nil {
			return nil, err
		}
		joined.WriteString(text)
	}
	return joined.String(), nil
}
