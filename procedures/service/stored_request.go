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

// encodeRequest reports false for a request that would mean something else in another process.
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
	// That escape is what JSON makes of bytes that are not UTF-8.
	if err != nil || bytes.Contains(data, []byte(`\ufffd`)) {
		return "", false
	}
	return string(data), true
}

func decodeRequest(text string) (stored storedRequest, r procedures.Request, err error) {
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return stored, r, fmt.Errorf("read the job's request: %w", err)
	}
	if r.Procedure, err = procedures.FindJob(stored.Procedure, stored.Command); err != nil {
		return stored, r, err
	}
	r.Args = procedures.Args{}
	for _, param := range r.Procedure.Params {
		data, given := stored.Args[param.Name]
		if !given {
			continue
		}
		if r.Args[param.Name], err = param.Type.DecodeJSON(data); err != nil {
			return stored, r, fmt.Errorf("read the job's argument %s: %w", param.Name, err)
		}
	}
	if len(r.Args) < len(stored.Args) {
		return stored, r, fault.Errorf(fault.ErrUnsupported,
			"this process does not know all of the job's arguments; run the same version of Sinter everywhere")
	}
	return stored, r, nil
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
