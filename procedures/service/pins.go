package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/internal/state"
	"github.com/sinter/sinter/procedures/service/internal/queue"
	"github.com/sinter/sinter/storage"
)

// A pin marks a snapshot that a running query reads, so that an expiry does not delete
// its files. Each server writes its pins to the state database for the other processes.
const (
	// pinInterval is how often a server shares its pins. Writing them for each query would
	// cost a transaction each, so other processes learn of them up to this much later.
	pinInterval = 100 * time.Millisecond
	// pinLease is how long stored pins count after their server has fallen silent.
	pinLease = 15 * time.Second
)

// sharePins keeps this server's pins up to date in the state database, until ctx ends.
func (s *Service) sharePins(ctx context.Context) {
	server := rand.Text()
	var shared []storage.Pin
	var sharedAt time.Time
	ticker := time.NewTicker(pinInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return // The lease ends whatever is left.
		}

		pins := s.catalog.Pins()
		renew := len(pins) > 0 && time.Since(sharedAt) > pinLease/3
		if slices.Equal(pins, shared) && !renew {
			continue
		}
		// After a failure the next tick tries again, and the queue logs that the state is out of reach.
		if err := s.storePins(ctx, server, pins); err == nil {
			shared = pins
			sharedAt = time.Now()
		}
	}
}

func (s *Service) storePins(ctx context.Context, server string, pins []storage.Pin) error {
	if len(pins) == 0 {
		_, err := s.db.Change(ctx, `DELETE FROM sinter_pins WHERE server = $1 OR seen_at + $2 < `+s.db.Clock(),
			server, pinLease.Milliseconds())
		return err
	}
	text, err := json.Marshal(pins)
	if err != nil {
		return err
	}
	_, err = s.db.Change(ctx, `
		INSERT INTO sinter_pins (server, pins, seen_at) VALUES ($1, $2, `+s.db.Clock()+`)
		ON CONFLICT (server) DO UPDATE SET pins = excluded.pins, seen_at = excluded.seen_at`,
		server, string(text))
	return err
}

// otherPins implements Env.OtherPins. If another server is alive, it first waits
// long enough for that server to share its newest pins.
func (s *Service) otherPins(ctx context.Context) ([]storage.Pin, error) {
	others, err := s.queue.HasOther(ctx, queue.Server)
	if err != nil || !others {
		return nil, err
	}
	if err := retry.Sleep(ctx, 2*pinInterval); err != nil {
		return nil, err
	}

	rows, err := state.Select(ctx, s.db, func(text *[]byte) []any { return []any{text} },
		`SELECT pins FROM sinter_pins WHERE seen_at + $1 >= `+s.db.Clock(), pinLease.Milliseconds())
	if err != nil {
		return nil, fmt.Errorf("read the servers' pins: %w", err)
	}
	var pins []storage.Pin
	for _, text := range rows {
		var some []storage.Pin
		if err := json.Unmarshal(text, &some); err != nil {
			return nil, fmt.Errorf("read the servers' pins: %w", err)
		}
		pins = append(pins, some...)
	}
	return pins, nil
}
