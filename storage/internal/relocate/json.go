package relocate

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// A jsonEditor replaces some strings in a JSON text. It keeps every other byte, since a trip
// through Go's types would round numbers and drop what they do not know.
type jsonEditor struct {
	text  string
	edits []jsonEdit
}

type jsonEdit struct {
	old         gjson.Result
	replacement string
}

// eachString calls visit for the strings below a value that some keys lead to. An array on the way
// stands for each of its items.
func eachString(value gjson.Result, keys []string, visit func(gjson.Result)) {
	switch {
	case value.IsArray():
		for _, item := range value.ForEach {
			eachString(item, keys, visit)
		}
	case len(keys) > 0:
		for key, member := range value.ForEach {
			if key.Str == keys[0] {
				eachString(member, keys[1:], visit)
			}
		}
	case value.Type == gjson.String:
		visit(value)
	}
}

// replace edits the strings that some keys lead to, from the top of the text. It stops at the first error.
func (e *jsonEditor) replace(keys []string, edit func(string) (string, error)) (err error) {
	eachString(gjson.Parse(e.text), keys, func(old gjson.Result) {
		if err != nil {
			return
		}
		var replacement string
		replacement, err = edit(old.Str)
		e.edits = append(e.edits, jsonEdit{old: old, replacement: replacement})
	})
	return err
}

// result returns the text with all edits made.
func (e *jsonEditor) result() []byte {
	slices.SortFunc(e.edits, func(a, b jsonEdit) int { return cmp.Compare(a.old.Index, b.old.Index) })
	out := make([]byte, 0, len(e.text))
	done := 0
	for _, edit := range e.edits {
		quoted, _ := json.Marshal(edit.replacement) // It cannot fail for a string.
		out = append(out, e.text[done:edit.old.Index]...)
		out = append(out, quoted...)
		done = edit.old.Index + len(edit.old.Raw)
	}
	return append(out, e.text[done:]...)
}
