package hivetable

import (
	"maps"
	"strings"
)

// These properties of a namespace are stored as fields of the database, and not among its parameters.
const (
	locationKey = "location"
	commentKey  = "comment"
)

// A Database is the part of a Hive database that shows as the properties of a namespace.
type Database struct {
	Location   string
	Comment    string
	Parameters map[string]string
}

// Properties returns the properties of the namespace.
func (d Database) Properties() map[string]string {
	props := map[string]string{}
	maps.Copy(props, d.Parameters)
	if d.Location != "" {
		props[locationKey] = strings.TrimRight(d.Location, "/")
	}
	if d.Comment != "" {
		props[commentKey] = d.Comment
	}
	return props
}

// With returns the database with some properties removed, and then some set.
func (d Database) With(set map[string]string, unset []string) Database {
	parameters := map[string]string{}
	maps.Copy(parameters, d.Parameters)
	d.Parameters = parameters

	fields := map[string]*string{locationKey: &d.Location, commentKey: &d.Comment}
	for _, key := range unset {
		if field := fields[key]; field != nil {
			*field = ""
		}
		delete(parameters, key)
	}
	for key, value := range set {
		if field := fields[key]; field != nil {
			*field = value
		} else {
			parameters[key] = value
		}
	}
	return d
}
