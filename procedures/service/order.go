package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// An order is a request with all that gave it its meaning when it was made.
type order struct {
	Request
	table    uuid.UUID
	database string
	now      time.Time
}

// storedOrder is an order in the state database, so it is part of that format.
type storedOrder struct {
	TableUUID uuid.UUID `json:"table_uuid"`
	Database  string    `json:"database,omitempty"`
	Now       time.Time `json:"now"`
	Zone      string    `json:"zone"`

	Procedure string                     `json:"procedure,omitempty"` // empty for a compaction
	Command   bool                       `json:"command,omitempty"`
	Args      map[string]json.RawMessage `json:"args,omitempty"`

	Table     [2]string    `json:"table,omitzero"`
	Tier      string       `json:"tier,omitempty"`
	Partition [][2]*string `json:"partition,omitempty"`
	Where     string       `json:"where,omitempty"`
}

// encode fails for an order that would mean something else in another process.
func (o order) encode() (text string, portable bool) {
	stored := storedOrder{TableUUID: o.table, Database: o.database, Now: o.now, Zone: o.now.Location().String()}
	if c := o.Compaction; c != nil {
		stored.Table = [2]string{c.Table.Namespace, c.Table.Table}
		stored.Tier = c.Tier
		stored.Where = c.Where
		for _, v := range c.Partition {
			stored.Partition = append(stored.Partition, [2]*string{&v.Name, v.Value})
		}
	} else {
		stored.Procedure = o.Procedure
		stored.Command = o.Command
		stored.Args = map[string]json.RawMessage{}
	}
	for name, v := range o.Args {
		var err error
		if stored.Args[name], err = json.Marshal(v); err != nil || name == "file_list_view" {
			return "", false
		}
	}
	data, err := json.Marshal(stored)
	// That escape is what JSON makes of bytes that are not UTF-8.
	return string(data), err == nil && !bytes.Contains(data, []byte(`\ufffd`))
}

func decodeOrder(text string) (o order, _ error) {
	var stored storedOrder
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return o, fmt.Errorf("read the job's request: %w", err)
	}
	o = order{table: stored.TableUUID, database: stored.Database, now: inZone(stored.Now, stored.Zone)}
	if stored.Procedure == "" {
		o.Compaction = &procedures.Compaction{Table: storage.Name{Namespace: stored.Table[0], Table: stored.Table[1]}, Tier: stored.Tier, Where: stored.Where}
		for _, v := range stored.Partition {
			o.Compaction.Partition = append(o.Compaction.Partition, procedures.PartitionValue{Name: *v[0], Value: v[1]})
		}
		return o, nil
	}
	o.Procedure = stored.Procedure
	o.Command = stored.Command
	o.Args = procedures.Args{}
	p, err := o.procedure()
	if err != nil {
		return o, err
	}
	for _, param := range p.Params {
		if data, given := stored.Args[param.Name]; given {
			if o.Args[param.Name], err = decodeValue(param.Type, data); err != nil {
				return o, fmt.Errorf("read the job's argument %s: %w", param.Name, err)
			}
		}
	}
	if len(o.Args) < len(stored.Args) {
		return o, fault.Errorf(fault.ErrUnsupported, "this process does not know all of the job's arguments; run the same version of Sinter everywhere")
	}
	return o, nil
}

// inZone gives a time its zone's rules again. If this host's rules by that name
// disagree, as those for "Local" may, the time keeps its bare offset.
func inZone(t time.Time, name string) time.Time {
	_, offset := t.Zone()
	if zone, err := time.LoadLocation(name); err == nil {
		if _, there := t.In(zone).Zone(); there == offset {
			return t.In(zone)
		}
	}
	return t.In(time.FixedZone(name, offset))
}

var decoders = map[procedures.Type]func([]byte) (any, error){
	procedures.String: decodeAs[string], procedures.Bool: decodeAs[bool], procedures.Int: decodeAs[int32], procedures.Long: decodeAs[int64],
	procedures.Timestamp: decodeAs[time.Time], procedures.StringMap: decodeAs[map[string]string],
	procedures.StringArray: decodeAs[[]string], procedures.LongArray: decodeAs[[]int64],
}

func decodeValue(t procedures.Type, data []byte) (any, error) { return decoders[t](data) }

func decodeAs[T any](data []byte) (any, error) {
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

// A reply is a result or an error on its way to another process. Its cells are
// values when it is written, and JSON when it is read.
type reply[Cell any] struct {
	Rows     [][]Cell `json:"rows,omitempty"`
	Replaced int64    `json:"replaced,omitempty"`
	Message  string   `json:"message,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Error is for the caller alone, so it can say more than the job's history does.
	Error string   `json:"error,omitempty"`
	Kinds []string `json:"error_kinds,omitempty"`
}

func encodeReply(r procedures.Result, failure error) string {
	out := reply[any]{Rows: r.Rows, Replaced: r.Replaced, Message: r.Message, Warnings: r.Warnings}
	if failure != nil {
		out.Error = failure.Error()
		out.Kinds = fault.Kinds(failure)
	}
	// Only a year beyond 9999 could fail, and the waiter would then say so.
	data, _ := json.Marshal(out)
	return string(data)
}

// answer is the result of a job that another process has ended.
func (o order) answer(j queue.Job) (none procedures.Result, _ error) {
	var r reply[*json.RawMessage]
	err := json.Unmarshal([]byte(j.Reply), &r)
	switch j.State {
	case queue.Aborted:
		return none, fault.Restore(append(r.Kinds, fault.ErrAborted.Error()), fmt.Errorf("job %d: %s", j.ID, j.Message))
	case queue.Failed:
		return none, fault.Restore(r.Kinds, errors.New(cmp.Or(r.Error, j.Message)))
	}
	result := procedures.Result{Replaced: r.Replaced, Message: r.Message, Warnings: r.Warnings, Before: j.Before, After: j.After, Executor: j.Executor}
	if err == nil && len(r.Rows) > 0 {
		result.Rows, err = o.decodeRows(r.Rows)
	}
	if err != nil {
		return none, fmt.Errorf("job %d succeeded (%s), but its result cannot be read: %w", j.ID, j.Message, err)
	}
	return result, nil
}

func (o order) decodeRows(encoded [][]*json.RawMessage) (rows [][]any, _ error) {
	p, err := o.procedure()
	if err != nil {
		return nil, err
	}
	for _, cells := range encoded {
		row := make([]any, len(p.Columns))
		for i, cell := range cells[:min(len(cells), len(row))] {
			if cell == nil {
				continue
			}
			if row[i], err = decodeValue(p.Columns[i].Type, *cell); err != nil {
				return nil, err
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}
