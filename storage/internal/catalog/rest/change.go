package rest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/sinter/sinter/storage/internal/metafile"
)

// A change is a commit as the protocol sends it: requirements that the server checks,
// and updates that it then applies.
type change struct {
	Identifier   ident               `json:"identifier"`
	Requirements []table.Requirement `json:"requirements"`
	Updates      []any               `json:"updates"`

	// These are not sent. They serve to recognise the change in the table afterwards.
	base     table.Metadata  // the version that the change was worked out on
	next     table.Metadata  // what the change makes of that version
	snapshot *table.Snapshot // the snapshot that the change adds, or nil
}

// newChange returns the change that applies updates to a table.
func newChange(base table.Metadata, updates []table.Update) (*change, error) {
	ch, err := emptyChange(base, updates)
	if err != nil {
		return nil, err
	}
	ch.addRequirements()
	if err := ch.addDefinition(base); err != nil {
		return nil, err
	}
	if err := ch.addRest(updates); err != nil {
		return nil, err
	}
	return ch, nil
}

// newCreation returns the change that creates a staged table, and applies updates to it.
func newCreation(staged table.Metadata, updates []table.Update) (*change, error) {
	ch, err := emptyChange(staged, updates)
	if err != nil {
		return nil, err
	}
	ch.Requirements = []table.Requirement{table.AssertCreate()}

	ch.add(table.NewAssignUUIDUpdate(staged.TableUUID()))
	if err := ch.addDefinition(nil); err != nil {
		return nil, err
	}
	ch.add(table.NewSetLocationUpdate(staged.Location()))
	if len(staged.Properties()) > 0 {
		ch.add(table.NewSetPropertiesUpdate(staged.Properties()))
	}
	if err := ch.addRest(updates); err != nil {
		return nil, err
	}
	return ch, nil
}

// emptyChange returns a change that knows what updates lead to, but has nothing to send yet.
func emptyChange(base table.Metadata, updates []table.Update) (*change, error) {
	next, err := metafile.Update(base, updates, "")
	if err != nil {
		return nil, err
	}
	return &change{base: base, next: next}, nil
}

func (ch *change) add(update any) { ch.Updates = append(ch.Updates, update) }

// addRequirements asserts all that the protocol can: the table's UUID, the ids of its
// definition, where each ref (a branch or a tag) points, and that the refs which the
// change creates do not exist.
func (ch *change) addRequirements() {
	m := ch.base
	ch.Requirements = []table.Requirement{
		table.AssertCurrentSchemaID(m.CurrentSchema().ID),
		table.AssertLastAssignedFieldID(m.LastColumnID()),
		table.AssertDefaultSpecID(m.DefaultPartitionSpec()),
		table.AssertDefaultSortOrderID(m.DefaultSortOrder()),
	}
	if id := m.TableUUID(); id != uuid.Nil { // A table of version 1 may have none.
		ch.Requirements = slices.Insert(ch.Requirements, 0, table.AssertTableUUID(id))
	}
	if id := m.LastPartitionSpecID(); id != nil {
		ch.Requirements = append(ch.Requirements, table.AssertLastAssignedPartitionID(*id))
	}

	// A nil snapshot id asserts that the ref does not exist.
	refs := map[string]*int64{table.MainBranch: nil}
	for name := range ch.next.Refs() {
		refs[name] = nil
	}
	for name, ref := range m.Refs() {
		refs[name] = &ref.SnapshotID
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		ch.Requirements = append(ch.Requirements, table.AssertRefSnapshotID(name, refs[name]))
	}
}

// lastAdded, in place of an id, means the schema, spec or order that the same change has just added.
const lastAdded = -1

// addDefinition adds the updates that lead from the definition in old to that in
// ch.next: the format version, schema, partition spec and sort order. old is nil for a
// new table.
//
// The caller's own updates will not do. If they add a schema or an order that the
// table has had before, Java adds nothing, and then refuses to make lastAdded current.
func (ch *change) addDefinition(old table.Metadata) error {
	if old == nil || old.Version() != ch.next.Version() {
		ch.add(table.NewUpgradeFormatVersionUpdate(ch.next.Version()))
	}
	if err := ch.addSchema(old); err != nil {
		return err
	}
	ch.addSpec(old)
	ch.addSortOrder(old)
	return nil
}

func (ch *change) addSchema(old table.Metadata) error {
	schema := ch.next.CurrentSchema()
	sameID := func(s *iceberg.Schema) bool { return s.ID == schema.ID }
	switch {
	case old == nil || !slices.ContainsFunc(old.Schemas(), sameID):
		text, err := metafile.SchemaJSON(schema)
		if err != nil {
			return err
		}
		ch.add(map[string]any{
			"action":         table.UpdateAddSchema,
			"schema":         text,
			"last-column-id": ch.next.LastColumnID(),
		})
		ch.add(table.NewSetCurrentSchemaUpdate(lastAdded))
	case old.CurrentSchema().ID != schema.ID:
		ch.add(table.NewSetCurrentSchemaUpdate(schema.ID))
	}
	return nil
}

func (ch *change) addSpec(old table.Metadata) {
	spec := ch.next.PartitionSpec()
	switch {
	case old == nil || old.PartitionSpecByID(spec.ID()) == nil:
		ch.add(table.NewAddPartitionSpecUpdate(&spec, old == nil))
		ch.add(table.NewSetDefaultSpecUpdate(lastAdded))
	case old.DefaultPartitionSpec() != spec.ID():
		ch.add(table.NewSetDefaultSpecUpdate(spec.ID()))
	}
}

func (ch *change) addSortOrder(old table.Metadata) {
	order := ch.next.SortOrder()
	sameID := func(o table.SortOrder) bool { return o.OrderID() == order.OrderID() }
	switch {
	case old == nil || !slices.ContainsFunc(old.SortOrders(), sameID):
		ch.add(table.NewAddSortOrderUpdate(&order))
		ch.add(table.NewSetDefaultSortOrderUpdate(lastAdded))
	case old.DefaultSortOrder() != order.OrderID():
		ch.add(table.NewSetDefaultSortOrderUpdate(order.OrderID()))
	}
}

// addRest adds the updates that addDefinition has not replaced. It leaves out empty
// ones, which Java cannot parse.
func (ch *change) addRest(updates []table.Update) error {
	for _, u := range updates {
		// iceberg-go does not export an update's fields, so they are read from its JSON.
		text, err := json.Marshal(u)
		if err != nil {
			return err
		}
		var fields struct {
			Snapshot *table.Snapshot
			Updates  map[string]string
			Removals []string
			IDs      []int64 `json:"snapshot-ids"`
		}
		if err := json.Unmarshal(text, &fields); err != nil {
			return err
		}

		switch u.Action() {
		case table.UpdateUpgradeFormatVersion,
			table.UpdateAddSchema, table.UpdateSetCurrentSchema,
			table.UpdateAddSpec, table.UpdateSetDefaultSpec,
			table.UpdateAddSortOrder, table.UpdateSetDefaultSortOrder:
		// addDefinition has replaced these.
		case table.UpdateSetProperties, table.UpdateRemoveProperties:
			if len(fields.Updates) > 0 || len(fields.Removals) > 0 {
				ch.add(json.RawMessage(text))
			}
		case table.UpdateRemoveSnapshots:
			// Older releases of Java take only one snapshot in each update.
			for _, id := range fields.IDs {
				ch.add(table.NewRemoveSnapshotsUpdate([]int64{id}, false))
			}
		case table.UpdateAddSnapshot:
			ch.snapshot = fields.Snapshot
			ch.add(json.RawMessage(text))
		default:
			ch.add(json.RawMessage(text))
		}
	}
	return nil
}
