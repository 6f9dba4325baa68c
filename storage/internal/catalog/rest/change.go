package rest

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/storage/internal/catalog"
)

// A change is the body of a commit, and what it should lead to.
type change struct {
	Identifier   ident               `json:"identifier"`
	Requirements []table.Requirement `json:"requirements"`
	Updates      []any               `json:"updates"`

	base, next table.Metadata
	snapshot   *table.Snapshot // the one that it adds, or nil
}

func newChange(base table.Metadata, updates []table.Update) (*change, error) {
	ch, err := apply(base, updates)
	if err != nil {
		return nil, err
	}
	ch.require()
	if err := ch.define(base); err != nil {
		return nil, err
	}
	return ch, ch.pass(updates)
}

// newCreation is the change that creates a staged table, and applies updates to it.
func newCreation(staged table.Metadata, updates []table.Update) (*change, error) {
	ch, err := apply(staged, updates)
	if err != nil {
		return nil, err
	}
	ch.Requirements = []table.Requirement{table.AssertCreate()}
	ch.add(table.NewAssignUUIDUpdate(staged.TableUUID()))
	if err := ch.define(nil); err != nil {
		return nil, err
	}
	ch.add(table.NewSetLocationUpdate(staged.Location()))
	if len(staged.Properties()) > 0 {
		ch.add(table.NewSetPropertiesUpdate(staged.Properties()))
	}
	return ch, ch.pass(updates)
}

func apply(base table.Metadata, updates []table.Update) (*change, error) {
	next, err := table.UpdateTableMetadata(base, updates, "")
	return &change{base: base, next: next}, err
}

func (ch *change) add(updates ...any) { ch.Updates = append(ch.Updates, updates...) }

// require asserts all that the protocol can: the table's id, the ids of its
// definition, where each ref is, and that those which it creates are not there.
func (ch *change) require() {
	m := ch.base
	ch.Requirements = []table.Requirement{
		table.AssertTableUUID(m.TableUUID()),
		table.AssertCurrentSchemaID(m.CurrentSchema().ID), table.AssertLastAssignedFieldID(m.LastColumnID()),
		table.AssertDefaultSpecID(m.DefaultPartitionSpec()), table.AssertDefaultSortOrderID(m.DefaultSortOrder()),
	}
	if id := m.LastPartitionSpecID(); id != nil {
		ch.Requirements = append(ch.Requirements, table.AssertLastAssignedPartitionID(*id))
	}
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

// define adds the updates that lead from old's definition, or from none, to the
// next. The caller's own will not do: where a schema or order that they add is
// one that the table has had, Java refuses to make "the last added" current.
func (ch *change) define(old table.Metadata) error {
	const lastAdded = -1
	m := ch.next
	if old == nil || old.Version() != m.Version() {
		ch.add(table.NewUpgradeFormatVersionUpdate(m.Version()))
	}
	switch schema := m.CurrentSchema(); {
	case old == nil || !slices.ContainsFunc(old.Schemas(), func(s *iceberg.Schema) bool { return s.ID == schema.ID }):
		text, err := catalog.SchemaJSON(schema)
		if err != nil {
			return err
		}
		ch.add(map[string]any{"action": table.UpdateAddSchema, "schema": text, "last-column-id": m.LastColumnID()}, table.NewSetCurrentSchemaUpdate(lastAdded))
	case old.CurrentSchema().ID != schema.ID:
		ch.add(table.NewSetCurrentSchemaUpdate(schema.ID))
	}
	switch spec := m.PartitionSpec(); {
	case old == nil || old.PartitionSpecByID(spec.ID()) == nil:
		ch.add(table.NewAddPartitionSpecUpdate(&spec, old == nil), table.NewSetDefaultSpecUpdate(lastAdded))
	case old.DefaultPartitionSpec() != spec.ID():
		ch.add(table.NewSetDefaultSpecUpdate(spec.ID()))
	}
	switch order := m.SortOrder(); {
	case old == nil || !slices.ContainsFunc(old.SortOrders(), func(o table.SortOrder) bool { return o.OrderID() == order.OrderID() }):
		ch.add(table.NewAddSortOrderUpdate(&order), table.NewSetDefaultSortOrderUpdate(lastAdded))
	case old.DefaultSortOrder() != order.OrderID():
		ch.add(table.NewSetDefaultSortOrderUpdate(order.OrderID()))
	}
	return nil
}

// pass adds the updates that define has not replaced, but for empty ones, which Java cannot parse.
func (ch *change) pass(updates []table.Update) error {
	for _, u := range updates {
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
		case table.UpdateUpgradeFormatVersion, table.UpdateAddSchema, table.UpdateSetCurrentSchema,
			table.UpdateAddSpec, table.UpdateSetDefaultSpec, table.UpdateAddSortOrder, table.UpdateSetDefaultSortOrder:
			continue
		case table.UpdateSetProperties, table.UpdateRemoveProperties:
			if len(fields.Updates)+len(fields.Removals) == 0 {
				continue
			}
		case table.UpdateRemoveSnapshots:
			for _, id := range fields.IDs { // Older releases of Java take only one at a time.
				ch.add(table.NewRemoveSnapshotsUpdate([]int64{id}, false))
			}
			continue
		case table.UpdateAddSnapshot:
			ch.snapshot = fields.Snapshot
		}
		ch.add(json.RawMessage(text))
	}
	return nil
}
