package predicate

import (
	"slices"
	"strings"

	"github.com/sinter/sinter/internal/sqltext"
)

// This file turns the syntax for dates and times that TiDB's parser lacks into calls of functions.

// callToken starts a call of one of the functions. The space in its name keeps the
// parser from giving it the grammar that MySQL has for a function of that name.
func callToken(name string) token { return symbol(sqltext.QuoteName(name+" ") + "(") }

func symbol(text string) token {
	return token{Token: sqltext.Token{Kind: sqltext.Symbol, Spaced: true, Text: text}}
}

// A speller reads tokens, and writes them in another spelling.
type speller struct {
	rest []token
	out  []token
}

// respellTimes rewrites tokens whose parentheses are balanced.
func respellTimes(tokens []token) []token {
	s := &speller{rest: tokens}
	for len(s.rest) > 0 {
		s.item()
	}
	return s.out
}

func (s *speller) peek(ahead int) token {
	if ahead < len(s.rest) {
		return s.rest[ahead]
	}
	return token{}
}

func (s *speller) accept(sequence ...string) bool {
	for i, word := range sequence {
		if !s.peek(i).Is(word) {
			return false
		}
	}
	s.rest = s.rest[len(sequence):]
	return true
}

func (s *speller) write(tokens ...token) { s.out = append(s.out, tokens...) }

func (s *speller) copyNext() {
	s.write(s.rest[0])
	s.rest = s.rest[1:]
}

// item rewrites one token, or all of a construct that it starts.
func (s *speller) item() {
	name := functionName(s.peek(0))
	_, isFunction := functions[name]
	switch {
	case s.accept("INTERVAL"):
		s.interval()
	case s.accept("CAST", "("):
		s.cast()
	case s.accept("AT", "TIME", "ZONE"):
		s.write(symbol("^"), callToken("at_timezone"))
		s.operand()
		s.write(symbol(")"))
	case s.peek(0).Is(":") && s.peek(1).Is(":") && timeTypes[strings.ToLower(s.peek(2).Text)] != "":
		s.rest = s.rest[2:]
		s.write(symbol("^"), callToken(s.timeType()), symbol(")"))
	case s.peek(0).Is("TIMESTAMP_NTZ", "TIMESTAMP_LTZ") && s.peek(1).Kind == sqltext.Quoted:
		s.write(callToken(s.timeType()))
		s.operand()
		s.write(symbol(")"))
	case isFunction && s.peek(1).Is("("):
		s.rest = s.rest[2:]
		s.write(callToken(name))
		s.toClosing()
	case s.peek(0).Is("("):
		s.copyNext()
		s.toClosing()
	default:
		s.copyNext()
	}
}

// functionName returns a name as functions has it. Iceberg's transforms may have a catalog before them.
func functionName(t token) string {
	return strings.ToLower(strings.Join(t.parts[max(len(t.parts)-2, 0):], "."))
}

// operand rewrites the next item, unless a list or the text ends here.
func (s *speller) operand() bool {
	if len(s.rest) == 0 || s.peek(0).Is(")", ",") {
		return false
	}
	s.item()
	return true
}

// toClosing rewrites what is left within a parenthesis, and that too.
func (s *speller) toClosing() {
	for len(s.rest) > 0 && !s.accept(")") {
		s.item()
	}
	s.write(symbol(")"))
}

// timeTypes name the function that does a cast to each type.
var timeTypes = map[string]string{
	"date":          "to_date",
	"timestamp":     "to_timestamp",
	"timestamp_ltz": "to_timestamp_ltz",
	"timestamp_ntz": "to_timestamp_ntz",
}

// timeType reads one of timeTypes, and returns its function.
func (s *speller) timeType() string {
	function := timeTypes[strings.ToLower(s.peek(0).Text)]
	s.rest = s.rest[1:]
	if s.peek(0).Is("(") && s.peek(1).Text == "6" && s.peek(2).Is(")") { // That is the precision of all times here.
		s.rest = s.rest[3:]
	}
	switch {
	case s.accept("WITH", "TIME", "ZONE"), s.accept("WITH", "LOCAL", "TIME", "ZONE"):
		return "to_timestamp_ltz"
	case s.accept("WITHOUT", "TIME", "ZONE"):
		return "to_timestamp_ntz"
	default:
		return function
	}
}

// cast rewrites what follows "CAST(".
func (s *speller) cast() {
	start := len(s.out)
	s.write(symbol("CAST("))
	for !s.peek(0).Is("AS") {
		if !s.operand() {
			break
		}
	}
	if s.peek(0).Is("AS") && timeTypes[strings.ToLower(s.peek(1).Text)] != "" {
		s.rest = s.rest[1:]
		s.out[start] = callToken(s.timeType())
	}
	s.toClosing()
}

func isUnit(t token) bool {
	_, ok := unitName(t.Text)
	return ok && t.Kind == sqltext.Word
}

// interval rewrites what follows INTERVAL as the arguments of translator.interval.
func (s *speller) interval() {
	s.write(callToken("interval"))
	defer s.write(symbol(")"))
	if s.peek(0).Kind == sqltext.Quoted && !isUnit(s.peek(1)) {
		s.copyNext()
		return
	}

	// The first amount may be any expression, as in MySQL.
	for !isUnit(s.peek(0)) || s.peek(1).Is("(") {
		if !s.operand() {
			return
		}
	}
	s.unit()
	for n := s.nextAmount(); n > 0; n = s.nextAmount() {
		s.write(symbol(","))
		for range n {
			s.copyNext()
		}
		s.unit()
	}
}

// unit writes the unit, or the range of units, that comes next.
func (s *speller) unit() {
	name, _ := unitName(s.peek(0).Text)
	s.rest = s.rest[1:]
	if s.peek(0).Is("TO") && isUnit(s.peek(1)) {
		last, _ := unitName(s.peek(1).Text)
		name += " to " + last
		s.rest = s.rest[2:]
	}
	s.write(symbol(", " + sqltext.String(name)))
}

// nextAmount counts the tokens of a further amount, as in Spark's INTERVAL 1 DAY -2 HOURS. It is 0 if none comes.
func (s *speller) nextAmount() int {
	n := 0
	if s.peek(0).Is("+", "-") {
		n++
	}
	if !slices.Contains([]sqltext.Kind{sqltext.Number, sqltext.Quoted}, s.peek(n).Kind) {
		return 0
	}
	n++
	if s.peek(n).Is(".") && s.peek(n+1).Kind == sqltext.Number {
		n += 2
	}
	if !isUnit(s.peek(n)) {
		return 0
	}
	return n
}
