package sqltext

import "testing"

func TestQuoting(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{QuoteName("a"), "`a`"},
		{QuoteName("a.b", "c`d"), "`a.b`.`c``d`"},
		{Name("order"), "order"},
		{Name("1st"), "`1st`"},
		{Table("db", "my table"), "db.`my table`"},
		{String("it's\\\x00\n"), `'it''s\\\0` + "\n'"},
		{OneLineString("a'\r\nb"), `'a''\r\nb'`},
		{SparkString("it's ${é}\\\n"), `'it\'s \u0024{é}\\\u000A'`},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
