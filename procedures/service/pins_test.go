package service

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sinter/sinter/procedures"
)

func TestExpiryWaitsForTheQueriesOfAnotherProcess(t *testing.T) {
	d := deploy(t)
	server := d.open(Server)
	require.NoError(t, server.queue.Join(t.Context()))
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, server.Run(t.Context())) })
	t.Cleanup(running.Wait)

	read, err := server.catalog.Table(t.Context(), d.Name)
	require.NoError(t, err)
	file := d.DataFileOf(0).Path
	unpin := read.Pin()
	require.Eventually(t, func() bool {
		pins, err := d.client.otherPins(t.Context())
		return err == nil && len(pins) == 1
	}, time.Minute, time.Millisecond)
	d.Compact("full", "")

	waited := false
	env := procedures.Env{Observe: func(e procedures.Event) {
		if e.Phase == "wait for queries" && !waited {
			assert.FileExists(t, file)
			waited = true
			unpin()
		}
	}}
	args := procedures.Args{"table": "db.t", "older_than": time.Now().Add(time.Hour)}
	env.Local = true
	_, err = d.client.Do(d.ann, env, request(procedures.Builtin(), "expire_snapshots", args))
	require.NoError(t, err)
	require.True(t, waited)
	require.NoFileExists(t, file)
}
