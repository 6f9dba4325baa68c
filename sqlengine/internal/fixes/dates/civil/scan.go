package civil

import (
	"strings"
	"time"
)

var (
	monthNames = names(1, 12, func(n int) string { return time.Month(n).String() })
	dayNames   = names(0, 6, func(n int) string { return time.Weekday(n).String() })
)

// names returns the lower-case name of each number from first to last.
func names(first, last int, name func(int) string) map[int64]string {
	all := map[int64]string{}
	for n := first; n <= last; n++ {
		all[int64(n)] = strings.ToLower(name(n))
	}
	return all
}

// A scanner collects the parts of a value from a text, in the order of a format.
type scanner struct {
	text   cursor
	failed bool

	fields  [fieldCount]int64
	micros  int64
	onDial  bool // the hour is from 1 to 12
	pm      bool
	yearDay int64

	// A date may also be given as a year, a week and a day of the week.
	week, weekYear, weekday      int64
	weekSpecifier, yearSpecifier byte // 0 if there was none
	hasWeekday                   bool
}

// Read reads a value of a kind, as STR_TO_DATE does. The text may end before the format, but a date must be complete.
func (f Format) Read(kind Kind, text string) (Reading, bool) {
	s := scanner{text: cursor(text)}
	s.scan(f)
	if s.onDial {
		s.fields[hourField] %= 12
	}
	if s.pm {
		s.fields[hourField] += 12
	}
	if s.yearDay > 0 {
		s.setDay(newYear(int(s.fields[yearField])) + s.yearDay - 1)
	}
	if s.weekSpecifier != 0 && s.hasWeekday {
		s.setDayFromWeek()
	}

	v, ok := assemble(kind, s.fields, s.micros)
	isWhole := kind == Time || v.Complete() && v.Year != 0
	return Reading{Value: v, Truncated: !s.text.blank()}, ok && isWhole && !s.failed
}

func (s *scanner) scan(f Format) {
	for f != "" && !s.failed {
		s.text.skip(spaces)
		if s.text == "" {
			return
		}
		char, isSpecifier := f.next()
		switch {
		case !isSpecifier:
			s.require(strings.IndexByte(spaces, char) >= 0 || s.text.take(string([]byte{char})))
		case strings.IndexByte(dateSpecifiers, char) >= 0:
			s.scanDatePart(char)
		case strings.IndexByte(clockSpecifiers, char) >= 0:
			s.scanClockPart(char)
		case char == '.':
			s.text.skip(punctuation)
		case char == '@':
			s.text.skip(letters)
		case char == '#':
			s.text.skip(digits)
		default:
			s.failed = true
		}
	}
}

func (s *scanner) require(ok bool) { s.failed = s.failed || !ok }

func (s *scanner) scanDatePart(specifier byte) {
	switch specifier {
	case 'Y':
		before := len(s.text)
		s.fields[yearField] = s.number(4)
		if before-len(s.text) <= 2 {
			s.fields[yearField] = int64(FullYear(int(s.fields[yearField])))
		}
	case 'y':
		s.fields[yearField] = int64(FullYear(int(s.number(2))))
	case 'm', 'c':
		s.fields[monthField] = s.number(2)
	case 'M', 'b':
		s.fields[monthField] = s.name(monthNames, specifier == 'b')
	case 'd', 'e':
		s.fields[dayField] = s.number(2)
	case 'D':
		s.fields[dayField] = s.number(2)
		s.text = s.text[min(len("th"), len(s.text)):]
	case 'j':
		s.yearDay = s.number(3)
	case 'W', 'a':
		s.weekday = s.name(dayNames, specifier == 'a')
		s.hasWeekday = true
	case 'w':
		s.weekday = s.number(1)
		s.hasWeekday = true
		s.require(s.weekday < 7)
	case 'X', 'x':
		s.weekYear = s.number(4)
		s.yearSpecifier = specifier
	default:
		s.week = s.number(2)
		s.weekSpecifier = specifier
		s.require(s.week <= 53 && (s.week > 0 || !weekModes[specifier].spansYears()))
	}
}

func (s *scanner) scanClockPart(specifier byte) {
	switch specifier {
	case 'H', 'k':
		s.fields[hourField] = s.number(2)
	case 'h', 'I', 'l':
		s.fields[hourField] = s.number(2)
		s.onDial = true
		s.require(1 <= s.fields[hourField] && s.fields[hourField] <= 12)
	case 'i':
		s.fields[minuteField] = s.number(2)
	case 'S', 's':
		s.fields[secondField] = s.number(2)
	case 'f':
		s.require(s.text.at(digits))
		s.micros, _ = s.text.micros()
	case 'p':
		half := strings.ToUpper(s.text.span(letters, 2))
		s.pm = half == "PM"
		s.require(s.onDial && (s.pm || half == "AM"))
	default:
		s.scan(Format(shorthands[specifier]))
	}
}

// number reads a number of up to width characters.
func (s *scanner) number(width int) int64 {
	if s.text.take("+") {
		width--
	}
	n, count := s.text.number(width)
	s.require(count > 0)
	return n
}

// name reads a word, and returns the number of the only name that starts with it.
func (s *scanner) name(names map[int64]string, abbreviated bool) int64 {
	word := strings.ToLower(s.text.skip(letters))
	var found int64
	matches := 0
	for n, name := range names {
		if strings.HasPrefix(name, word) {
			found = n
			matches++
		}
	}
	s.require(matches == 1 && (!abbreviated || len(word) <= 3))
	return found
}

// setDayFromWeek requires the kind of year that goes with the week: %X with %V, %x with %v, and else neither.
func (s *scanner) setDayFromWeek() {
	mode := weekModes[s.weekSpecifier]
	year := s.fields[yearField]
	if mode.spansYears() {
		year = s.weekYear
		s.require(weekModes[s.yearSpecifier] == mode)
	} else {
		s.require(s.yearSpecifier == 0)
	}
	intoWeek := s.weekday
	if mode.startsOnMonday() {
		intoWeek = (s.weekday + 6) % 7
	}
	s.setDay(mode.weekOne(int(year)) + (s.week-1)*7 + intoWeek)
}

func (s *scanner) setDay(number int64) {
	date, ok := FromDays(number)
	s.require(ok)
	s.fields[yearField] = int64(date.Year)
	s.fields[monthField] = int64(date.Month)
	s.fields[dayField] = int64(date.Day)
}
