package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
)

// A reply carries a job's result or error, as JSON in the job's row, to the statement
// that waits for it. Its cells are values when it is written, and JSON when it is read.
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

// Answer returns what the Runner of a job returned, for a job that Await has seen
// a worker end. columns are those of the result's rows.
func (j Job) Answer(columns []procedures.Column) (procedures.Result, error) {
	var r reply[*json.RawMessage]
	err := json.Unmarshal([]byte(j.reply), &r)
	// A job that was given up has no reply, so these two cases do without one.
	switch j.State {
	case Aborted:
		r.Kinds = append(r.Kinds, fault.ErrAborted.Error())
		return procedures.Result{}, fault.Restore(r.Kinds, fmt.Errorf("job %d: %s", j.ID, j.Result.Message))
	case Failed:
		failure := fault.Restore(r.Kinds, errors.New(cmp.Or(r.Error, j.Result.Message)))
		return procedures.Result{Warnings: r.Warnings}, failure
	}

	result := j.Result
	if err == nil {
		result.Rows, err = decodeRows(r.Rows, columns)
	}
	if err != nil {
		return procedures.Result{},
			fmt.Errorf("job %d succeeded (%s), but its result cannot be read: %w", j.ID, j.Result.Message, err)
	}
	result.Replaced = r.Replaced
	result.Message = r.Message
	result.Warnings = r.Warnings
	return result, nil
}

func decodeRows(encoded [][]*json.RawMessage, columns []procedures.Column) ([][]any, error) {
	var rows [][]any
	for _, cells := range encoded {
		row := make([]any, len(columns))
		for i := range min(len(cells), len(columns)) {
			if cells[i] == nil {
				continue
			}
			v, err := columns[i].Type.DecodeJSON(*cells[i])
			if err != nil {
				return nil, err
			}
			row[i] = v
		}
		rows = append(rows, row)
	}
	return rows, nil
}
