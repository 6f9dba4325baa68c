package catalog

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/storage/internal/fileio"
)

const isTable = `catalog_name = $1 AND table_namespace = $2 AND table_name = $3`

// Load implements Catalog.
func (c *JDBC) Load(ctx context.Context, name Name) (State, error) {
	var found []string
	err := intercept.Do(ctx, intercept.Load, name.String(), func() error {
		onlyTables, err := c.onlyTables(ctx)
		if err != nil {
			return err
		}
		found, err = c.strings(ctx, `SELECT metadata_location FROM iceberg_tables WHERE `+isTable+onlyTables, c.name, name.Namespace, name.Table)
		return err
	})
	if err != nil {
		return State{}, err
	}
	if len(found) == 0 {
		return State{}, c.missing(ctx, name)
	}
	return c.read(ctx, name, found[0])
}

func (c *JDBC) read(ctx context.Context, name Name, location string) (state State, err error) {
	// A metadata file never changes, so its location identifies its contents.
	if state, ok := c.parsed.Get(name); ok && state.Location == location {
		return state, nil
	}
	state = State{Name: name, Location: location}
	if err := state.read(ctx, c.fs); err != nil {
		return state, fmt.Errorf("load table %s: %w", name, err)
	}
	c.parsed.Add(name, state)
	return state, nil
}

// Others implements Catalog. It includes the tables of other catalog names in
// the same database, which often share the warehouse too.
func (c *JDBC) Others(ctx context.Context, but Name) iter.Seq2[State, error] {
	return func(yield func(State, error) bool) {
		onlyTables, err := c.onlyTables(ctx)
		var rows []string
		if err == nil {
			rows, err = c.strings(ctx, `SELECT table_namespace, table_name, metadata_location FROM iceberg_tables
				WHERE NOT (`+isTable+`)`+onlyTables, c.name, but.Namespace, but.Table)
		}
		if err != nil {
			yield(State{}, err)
			return
		}
		for row := range slices.Chunk(rows, 3) {
			state, err := c.read(ctx, Name{row[0], row[1]}, row[2])
			if !yield(state, err) {
				return
			}
		}
	}
}

// Commit implements Catalog.
func (c *JDBC) Commit(ctx context.Context, base State, updates []table.Update) (State, error) {
	metadata, err := table.UpdateTableMetadata(base.Metadata, updates, base.Location)
	if err != nil {
		return State{}, fmt.Errorf("update the metadata of %s: %w", base.Name, err)
	}
	staging := fileio.NewStaging(c.fs)
	defer staging.Sweep(ctx)
	next := State{Name: base.Name, Metadata: metadata}
	if err := next.write(ctx, staging, base); err != nil {
		return State{}, err
	}

	swapped, err := c.swap(ctx, base, next)
	if err == nil && !swapped {
		return State{}, ErrStale
	}
	if refused(err) {
		return State{}, err
	}
	staging.Keep(next.Location)
	if err != nil && !c.landed(context.WithoutCancel(ctx), next) {
		return State{}, fault.Errorf(fault.ErrUnknownOutcome,
			"the commit to %s may or may not have happened, so no file was deleted; look at its snapshots before trying again: %w", base.Name, err)
	}
	c.parsed.Add(next.Name, next)
	return next, nil
}

func (c *JDBC) swap(ctx context.Context, base, next State) (swapped bool, err error) {
	err = intercept.Do(ctx, intercept.Swap, base.Name.String(), func() (err error) {
		swapped, err = c.exec(ctx, `UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = $5
			WHERE `+isTable+` AND metadata_location = $5`, c.name, base.Name.Namespace, base.Name.Table, next.Location, base.Location)
		return err
	})
	return swapped, err
}

// landed looks for proof that a commit whose reply was lost took effect. The
// lack of it proves nothing: the write may still be on its way.
func (c *JDBC) landed(ctx context.Context, next State) bool {
	current, err := c.Load(ctx, next.Name)
	if err != nil {
		return false
	}
	for previous := range current.Metadata.PreviousFiles() {
		if previous.MetadataFile == next.Location {
			return true
		}
	}
	return current.Location == next.Location
}
