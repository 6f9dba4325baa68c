package service

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/procedures"
)

// A storedRequest is a request in the state database, with all that gave it its meaning
// when it was made. Its JSON is part of the state's format.
type storedRequest struct {
	TableUUID uuid.UUID `json:"table_uuid"`
	Database  string    `json:"database,omitempty"`
	Now       time.Time `json:"now"`
	Zone      string    `json:"zone"`

	Procedure string                     `json:"procedure"`
	Command   bool                       `json:"command,omitempty"` // whether its syntax is EXECUTE
	Args      map[string]json.RawMessage `json:"args,omitempty"`
}

// encodeRequest returns a request's stored form. It reports false for a request that
// would mean something else in another process.
func encodeRequest(r procedures.Request, env procedures.Env, tableID uuid.UUID) (string, bool) {
	if r.NeedsSession() {
		return "", false
	}
	stored := storedRequest{
		TableUUID: tableID,
		Database:  env.Database,
		Now:       env.Now,
		Zone:      env.Now.Location().String(),
		Procedure: r.Procedure.Name,
		Command:   r.Procedure.Syntax == procedures.Execute,
		Args:      map[string]json.RawMessage{},
	}
	for name, v := range r.Args {
		data, err := json.Marshal(v)
		if err != nil {
			return "", false
		}
		stored.Args[name] = data
	}

	data, err := json.Marshal(stored)
	// JSON writes this escape in place of bytes that are not UTF-8, so they would be lost.
	if err != nil || bytes.Contains(data, []byte(`\ufffd`)) {
		return "", false
	}
	return string(data), true
}

func decodeRequest(text string) (storedRequest, procedures.Request, error) {
	var stored storedRequest
	var r procedures.Request
	err := json.Unmarshal([]byte(text), &stored)
	if err != nil {
		return stored, r, fmt.Errorf("read the job's request: %w", err)
	}
	r.Procedure, err = procedures.FindJob(stored.Procedure, stored.Command)
	if err != nil {
		return stored, r, err
	}

	r.Args = procedures.Args{}
	for _, param := range r.Procedure.Params {
		data, given := stored.Args[param.Name]
		if !given {
			continue
		}
		r.Args[param.Name], err = param.Type.DecodeJSON(data)
		if err != nil {
			return stored, r, fmt.Errorf("read the job's argument %s: %w", param.Name, err)
		}
	}
	if len(r.Args) < len(stored.Args) {
		return stored, r, fault.Errorf(fault.ErrUnsupported,
			"this process does not know all of the job's arguments; run the same version of Sinter everywhere")
	}
	return stored, r, nil
}

// inZone moves a decoded time, which has only an offset, back into its named zone. If this
// host's zone of that name has another offset, as "Local" may, the time keeps its own.
func inZone(t time.Time, name string) time.Time {
	_, offset := t.Zone()
	if zone, err := time.LoadLocation(name); err == nil {
		if _, localOffset := t.In(zone).Zone(); localOffset == offset {
			return t.In(zone)
		}
	}
	return t.In(time.FixedZone(name, offset))
}
