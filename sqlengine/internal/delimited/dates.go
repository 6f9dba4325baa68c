package delimited

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	// dateParts matches the three parts of a date, and any time after them.
	dateParts = regexp.MustCompile(`^(\w{1,9})[-/. ]+(\w{1,9})[-/., ]+(\d{1,4})(?:[T, ]+(.+))?$`)

	// These layouts have the parts with a space between them, and each can mean only one day.
	clearLayouts = []string{"2006 1 2", "2006 Jan 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	// orderLayouts is indexed by dayFirst and monthFirst.
	orderLayouts = [2]string{"2 1 2006", "1 2 2006"}
)

const (
	dayFirst   = 0
	monthFirst = 1
)

// Dates reads the dates of one column. Only the column's other dates can tell whether
// 01/02/2024 is in January or in February.
type Dates struct {
	// proofs has, for dayFirst and monthFirst, a date that can only be in that order.
	proofs [2]string
}

// Observe learns from a date ahead of its turn.
func (d *Dates) Observe(text string) {
	_, _ = d.Read(text) // Its turn will bring any error.
}

// Read returns a date, with or without a time, in the form 2024-01-31 13:45:00. It returns any other text as it is.
func (d *Dates) Read(text string) (string, error) {
	parts := dateParts.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	day, ok, err := d.day(strings.Join(parts[1:4], " "), text)
	if !ok {
		return text, err
	}
	return strings.TrimSpace(day.Format(time.DateOnly) + " " + Clock(parts[4])), nil
}

// day reads the parts of the date in text, and reports whether they are one.
func (d *Dates) day(parts, text string) (day time.Time, ok bool, err error) {
	for _, layout := range clearLayouts {
		if day, err := time.Parse(layout, parts); err == nil {
			return day, true, nil
		}
	}

	var days [2]time.Time
	var valid [2]bool
	for order, layout := range orderLayouts {
		days[order], err = time.Parse(layout, parts)
		valid[order] = err == nil
	}
	switch {
	case !valid[dayFirst] && !valid[monthFirst]:
		return day, false, checkYear(parts, text)
	case days[dayFirst].Equal(days[monthFirst]):
		return days[dayFirst], true, nil
	case !valid[monthFirst]:
		d.proofs[dayFirst] = text
	case !valid[dayFirst]:
		d.proofs[monthFirst] = text
	}

	switch {
	case d.proofs[dayFirst] != "" && d.proofs[monthFirst] != "":
		return day, false, fmt.Errorf("%q has the day first, but %q the month; write all dates in one order",
			d.proofs[dayFirst], d.proofs[monthFirst])
	case d.proofs[dayFirst] != "":
		return days[dayFirst], true, nil
	case d.proofs[monthFirst] != "":
		return days[monthFirst], true, nil
	}
	return day, false, fmt.Errorf("%q is ambiguous, since either the day or the month may come first; %s",
		text, useFormat)
}

const useFormat = "read the field into a @variable, and SET the column with a format, " +
	"as in STR_TO_DATE(@day, '%d/%m/%Y')"

// shortYear matches the parts of a date in which no number has four digits.
var shortYear = regexp.MustCompile(`^(\d\d?|[A-Za-z]+) (\d\d?|[A-Za-z]+) \d\d$`)

func checkYear(parts, text string) error {
	if shortYear.MatchString(parts) {
		return fmt.Errorf("%q is ambiguous, since its year lacks the century; %s", text, useFormat)
	}
	return nil
}

// Clock returns a time such as 1:45 PM on the 24-hour clock, and any other text as it is.
func Clock(text string) string {
	compact := strings.ToUpper(strings.Join(strings.Fields(text), ""))
	if !strings.HasSuffix(compact, "M") {
		return text
	}
	for _, layout := range []string{"3:04:05PM", "3:04PM"} {
		if t, err := time.Parse(layout, compact); err == nil {
			return t.Format("15:04:05.999999999")
		}
	}
	return text
}
