package civil

// A WeekMode is the second argument of WEEK. Only its last three bits count.
type WeekMode int64

func (m WeekMode) startsOnMonday() bool { return m&1 != 0 }

// spansYears reports whether a week keeps its number across New Year. If not, a year may start with a week 0.
func (m WeekMode) spansYears() bool { return m&2 != 0 }

// takesMostDays reports whether week 1 is the first with four days in the year. If not, it is the first with all seven.
func (m WeekMode) takesMostDays() bool { return m.startsOnMonday() != (m&4 != 0) }

// intoWeek returns how many days of its week come before the day with a number.
func (m WeekMode) intoWeek(day int64) int64 {
	if m.startsOnMonday() {
		return (day + 5) % 7
	}
	return (day + 6) % 7
}

// weekOne returns the day number on which a year's week 1 starts.
func (m WeekMode) weekOne(year int) int64 {
	first := newYear(year)
	before := m.intoWeek(first) // the days of that week that lie in the old year
	if before == 0 || m.takesMostDays() && before < 4 {
		return first - before
	}
	return first - before + 7
}

// Weekday returns the day of the week, where Sunday is 0.
func (v Value) Weekday() int64 { return WeekMode(0).intoWeek(v.Days()) }

// Week returns the number of v's week, and the year in which it has that number.
func (v Value) Week(mode WeekMode) (year int, week int64) {
	day := v.Days()
	year = v.Year
	if mode.spansYears() && day < mode.weekOne(year) {
		year--
	} else if mode.spansYears() && day >= mode.weekOne(year+1) {
		year++
	}
	return year, (day - mode.weekOne(year) + 7) / 7
}

// YearWeek is like Week, but never gives a week 0.
func (v Value) YearWeek(mode WeekMode) (year int, week int64) { return v.Week(mode | 2) }
