//go:build interop

package answers

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// moments returns rows that hold a moment as a DATE, DATETIME, TIMESTAMP, TIME, text and a number.
func moments() string {
	rows := []string{"(0, NULL, NULL, NULL, NULL, NULL, NULL)"}
	for i, at := range hardMoments() {
		text := at.Format("2006-01-02 15:04:05.999999")
		instant := "'" + text + "'"
		if at.Year() <= 1970 || at.Year() >= 2038 { // MySQL's TIMESTAMP holds no more.
			instant = "NULL"
		}
		date, clock, _ := strings.Cut(text, " ")
		number := at.Format("20060102150405")
		if at.Year() < 1000 { // Such a number is too short to be sure of.
			number = "NULL"
		} else if i%2 == 0 {
			number = at.Format("20060102")
		}
		written := text
		if i%3 == 0 {
			written = date
		}
		rows = append(rows,
			fmt.Sprintf("(%d, '%s', '%s', %s, '%s', '%s', %s)", i+1, date, text, instant, clock, written, number))
	}
	return strings.Join(rows, ", ")
}

// hardMoments returns the times around which calendars and clocks go wrong.
func hardMoments() []time.Time {
	random := rand.New(rand.NewPCG(1, 2))
	var all []time.Time
	add := func(year, month, day int) {
		clocks := []time.Duration{
			0, 12 * time.Hour, 24*time.Hour - time.Microsecond, 24*time.Hour - time.Second/2,
			time.Duration(random.IntN(86400)) * time.Second, time.Duration(random.Int64N(86400e6)) * time.Microsecond,
		}
		midnight := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
		all = append(all, midnight.Add(clocks[random.IntN(len(clocks))]))
	}

	// These years start on each day of the week, as leap years and as others.
	for _, year := range []int{2004, 2008, 2012, 2016, 2020, 2021, 2022, 2023, 2024, 2025, 2026, 2027, 2028, 2029} {
		for day := -6; day <= 8; day++ {
			add(year, 1, day)
		}
		add(year, 12, 31)
	}
	for _, year := range []int{4, 99, 100, 999, 1000, 1582, 1900, 1969, 1970, 2000, 2038, 2100, 3001, 9998} {
		add(year, 1, 1)
		add(year, 2, 28)
		add(year, 3, 0)
		add(year, 12, 31)
	}
	for month := 1; month <= 12; month++ {
		add(2024, month, 1)
		add(2024, month+1, 0)
		add(3+random.IntN(9990), month, 1+random.IntN(28))
	}
	add(1, 1, 1)
	add(9999, 12, 31)

	// The clocks change in New York, Berlin and Lord Howe.
	for _, day := range []string{"03-10 01", "03-10 06", "03-31 00", "04-06 14", "10-05 14", "10-27 00", "11-03 05"} {
		start, _ := time.Parse("2006-01-02 15", "2024-"+day)
		for i := range 6 {
			all = append(all, start.Add(time.Duration(i)*30*time.Minute))
		}
	}
	return all
}

// sales returns rows with ties, NULLs, and groups of different sizes.
func sales() string {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	var rows []string
	for id := range 60 {
		day := time.Date(2023, 11, 1+random.IntN(150), 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		rows = append(rows, fmt.Sprintf("(%d, %s, %s, '%s', %s, %d.%02d)", id,
			pick("'east'", "'west'", "'north'", "NULL"), pick("'hat'", "'cap'", "'tie'"), day,
			pick("1", "2", "3", "NULL"), random.IntN(90), random.IntN(100)))
	}
	return strings.Join(rows, ", ")
}
