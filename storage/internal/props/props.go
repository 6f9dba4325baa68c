// Package props holds the catalog properties that a user gave, such as s3.endpoint.
//
// It remembers which keys the catalog and the stores have asked for. A key that
// nobody asked for is probably misspelt, and can be reported rather than ignored.
package props

import (
	"maps"
	"slices"
	"strings"
)

// A Set is the properties of one catalog. One goroutine reads it while the catalog
// and its stores are being opened.
type Set struct {
	values map[string]string
	asked  map[string]bool
}

// New returns a set in which no key has been asked for.
func New(values map[string]string) *Set {
	return &Set{values: values, asked: map[string]bool{}}
}

// Get returns the value of the first of the keys that is set, or "". All of the keys count as asked for.
func (s *Set) Get(keys ...string) string {
	value := ""
	for _, key := range keys {
		s.asked[key] = true
		if value == "" {
			value = s.values[key]
		}
	}
	return value
}

// Pick returns those of the keys that are set, with their values. All of the keys count as asked for.
func (s *Set) Pick(keys ...string) map[string]string {
	picked := map[string]string{}
	for _, key := range keys {
		if value := s.Get(key); value != "" {
			picked[key] = value
		}
	}
	return picked
}

// Has reports whether a key was given, without counting as asking for it.
func (s *Set) Has(key string) bool { return s.values[key] != "" }

// Under returns the properties whose keys have a prefix, by the rest of their keys.
func (s *Set) Under(prefix string) map[string]string {
	found := map[string]string{}
	for key := range s.values {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found[rest] = s.Get(key)
		}
	}
	return found
}

// Unused returns the keys that were given and never asked for, and the keys that
// were asked for. Both lists are sorted.
func (s *Set) Unused() (unused, known []string) {
	for _, key := range slices.Sorted(maps.Keys(s.values)) {
		if !s.asked[key] {
			unused = append(unused, key)
		}
	}
	return unused, slices.Sorted(maps.Keys(s.asked))
}
