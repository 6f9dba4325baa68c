package console

import (
	"fmt"
	"html/template"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/storage"
)

// functions are those that the templates can call.
var functions = template.FuncMap{
	"number":    func(n int) string { return humanize.Comma(int64(n)) },
	"size":      size,
	"duration":  duration,
	"ago":       ago,
	"utc":       func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"percent":   func(p float64) string { return fmt.Sprintf("%.2f%%", p) },
	"capital":   capital,
	"kind":      kindTitle,
	"link":      link,
	"tableLink": tableLink,
	"previewLink": func(name storage.Name, action string) string {
		return link("/preview", "db", name.Namespace, "name", name.Table, "action", action)
	},
}

// link sets pairs of keys and values in the query of an address, and leaves out the keys without a value.
func link(address string, pairs ...string) string {
	path, raw, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(raw) // The address is one of the console's own.
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	for key := range query {
		if query.Get(key) == "" {
			query.Del(key)
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

func tableLink(name storage.Name) string {
	return link("/table", "db", name.Namespace, "name", name.Table)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

var shortUnits = strings.NewReplacer(".0 ", "", " ", "", "iB", "")

// shortSize is size for the axis of a chart, as "32M".
func shortSize(bytes int64) string { return shortUnits.Replace(size(bytes)) }

// sizeText is size for a value of a result, which may be empty.
func sizeText(text string) string {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return size(n)
	}
	return text
}

func ago(t time.Time) string {
	if time.Since(t) < 2*time.Second {
		return "just now"
	}
	return humanize.Time(t)
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

// capital makes the first letter of a text upper case, unless the text starts with
// the name of a table, a file or a setting.
func capital(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if word == "" || strings.ContainsAny(word, "._/-=") {
		return text
	}
	first, width := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[width:]
}

// kindTitle names a kind of job, as "Full compaction" or "Expire snapshots".
func kindTitle(kind procedures.Kind) string {
	title := string(kind)
	if kind.IsTier() {
		title += " compaction"
	}
	return capital(strings.ReplaceAll(title, "_", " "))
}
