package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go/table"
)

// Anywhere is the location of a new table whose Server is to choose one.
const Anywhere = "anywhere"

// ErrNoStaging says that a Server cannot draft a table.
var ErrNoStaging = errors.New("the catalog cannot stage a table")

// A Server is a catalog that writes the tables' metadata files itself, as a REST
// catalog does. It differs from other catalogs in three ways:
//
//   - It chooses where a new table goes.
//   - Its DropAt deletes the table's files too, unless their store keeps deleted files.
//   - Its Commit may land on a later version than the one that it was given, as long as
//     the table's definition is the same and none of the branches and tags that it knew
//     of has moved. Between shows what else happened meanwhile.
type Server interface {
	Catalog
	// Stage drafts a table that is defined as m, but has the ids, and perhaps the
	// location, that the server gives it.
	Stage(ctx context.Context, name Name, m table.Metadata) (*Draft, error)
	// Owns reports whether a location, though outside any warehouse, is one that only this catalog gives out.
	Owns(location string) bool
	// IsNessie reports whether the server is Nessie. It shows one of many branches of
	// the whole catalog, and those share their files.
	IsNessie() bool
	// TakesCommits reports whether the server offers to change tables.
	TakesCommits() bool
}

// Between returns the versions of a table that came after base and before next, newest
// first. It goes back one file at a time, because a table may be set to log only the
// last of its earlier metadata files.
func Between(ctx context.Context, base, next State) ([]State, error) {
	const maxVersions = 50
	var between []State
	at := next
	for at.Location != base.Location {
		log := slices.Collect(at.Metadata.PreviousFiles())
		if len(log) == 0 || len(between) == maxVersions {
			return nil, fmt.Errorf("the log of %s does not lead back to %s", at.Location, base.Location)
		}
		previous := log[len(log)-1].MetadataFile
		if previous == base.Location {
			break
		}

		state, err := Read(ctx, next.Files, next.Name, previous)
		if err != nil {
			return nil, err
		}
		between = append(between, state)
		at = state
	}
	return between, nil
}
