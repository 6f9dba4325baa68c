package rest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/intercept"
	"github.com/sinter/sinter/internal/retry"
	"github.com/sinter/sinter/storage/internal/catalog"
)

const (
	// A request whose answer was lost may be slow to land, so we look for its effect
	// up to maxLooks times, and for up to lookTimeout in all.
	maxLooks    = 4
	lookTimeout = 20 * time.Second
	// maxSends is how often one commit may be sent.
	maxSends = 4
)

// lookContext returns the context for a look at what a request has done. It outlives
// ctx, because the end of ctx is how many requests come to be in doubt.
func lookContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), lookTimeout)
}

// watch calls done a few times, until it sees that a request in doubt has had its
// effect. It reports whether done saw that.
func watch(ctx context.Context, done func(context.Context) bool) bool {
	ctx, cancel := lookContext(ctx)
	defer cancel()
	for looks := 1; !done(ctx); looks++ {
		if looks == maxLooks {
			return false
		}
		if err := retry.Sleep(ctx, backoff.Delay(looks-1)); err != nil {
			return false
		}
	}
	return true
}

// write makes a change other than a commit. If the request is in doubt, it calls done to look for the effect.
func (c *server) write(ctx context.Context, r *request, done func(context.Context) bool) error {
	err := c.do(ctx, r)
	if !errors.Is(err, errInDoubt) {
		return err
	}
	if watch(ctx, done) {
		return nil
	}
	return fault.Errorf(fault.ErrUnknownOutcome,
		"it may or may not have happened, so look before trying again: %w", err)
}

// Commit implements catalog.Catalog. The first send of the change ends in one of four ways:
//
//   - The server accepts it, and it is committed.
//   - It never reaches a server, and it is rejected.
//   - The server refuses it. That is believed only after a look: see checkRefusal.
//   - The answer is lost or unclear: see resolveDoubt.
func (c *server) Commit(ctx context.Context, base catalog.State, updates []table.Update) (catalog.State, error) {
	ch, err := newChange(base.Metadata, updates)
	if err != nil {
		return catalog.State{}, fmt.Errorf("update the metadata of %s: %w", base.Name, err)
	}
	if len(ch.Updates) == 0 {
		return base, nil
	}

	id := c.ident(ctx, base.Name)
	next, err := c.sendCommit(ctx, id, base, ch)
	switch {
	case err == nil:
		return next, nil
	case errors.Is(err, errInDoubt): // A 5xx is errRefused too, so this case must come first.
		return c.resolveDoubt(ctx, id, base, ch, err)
	case errors.Is(err, errRefused):
		return c.checkRefusal(ctx, id, base, ch, err)
	}
	return catalog.State{}, c.tableError(ctx, "commit to", base.Name, err)
}

// sendCommit sends a change once, and returns the new version if the answer shows
// that it has landed. Its errors are those of post.
func (c *server) sendCommit(ctx context.Context, id ident, base catalog.State, ch *change) (catalog.State, error) {
	next, err := c.post(ctx, id, ch)
	if err != nil {
		return catalog.State{}, err
	}

	// A gateway that follows a redirect turns the commit into a load, whose answer looks
	// like a success. So the answer must have the change's snapshot. Without a snapshot,
	// it must be a new version or have the change's effects.
	needsProof := ch.snapshot != nil || next.Location == base.Location
	if needsProof && !ch.isIn(next.Metadata) {
		return catalog.State{}, fault.Errorf(errInDoubt, "the server answered with a table that lacks the change")
	}

	next.Files = base.Files
	c.tables.Add(id.key(), next) // It has no ETag, so it only spares the next load its parsing.
	return next.State, nil
}

// post sends a change once. An error that is neither errInDoubt nor errRefused means
// that no server has seen the change.
func (c *server) post(ctx context.Context, id ident, ch *change) (loaded, error) {
	var (
		reply    tableReply
		accepted bool
	)
	ch.Identifier = id
	r := request{endpoint: updateTable, of: id, body: ch, reply: &reply}
	err := intercept.Do(ctx, intercept.Swap, id.name().String(), func() error {
		err := c.do(ctx, &r)
		accepted = err == nil
		return err
	})
	switch {
	case err != nil && accepted:
		return loaded{}, fault.Errorf(errInDoubt, "%w", err)
	case err != nil && r.refused:
		return loaded{}, fault.Errorf(errRefused, "%w", err)
	case err != nil:
		return loaded{}, err
	}

	next, err := reply.table(id, loaded{})
	if err != nil {
		return loaded{}, fault.Errorf(errInDoubt, "%w", errGarbled)
	}
	return next, nil
}

// resolveDoubt settles a commit whose first send may or may not have landed. The
// outcome is committed or unknown, and never rejected, because that send may land yet.
//
// If a few looks show the table untouched, a change that adds a snapshot is sent again.
// That is safe because a snapshot can land only once, and leaves proof. A refusal of a
// later send means nothing, since the first may be what has caused it.
func (c *server) resolveDoubt(
	ctx context.Context, id ident, base catalog.State, ch *change, doubt error,
) (catalog.State, error) {
	for sends := 1; ; sends++ {
		var (
			now     catalog.State
			lookErr error
		)
		landed := watch(ctx, func(ctx context.Context) (landed bool) {
			now, landed, lookErr = c.look(ctx, id, base, ch)
			return landed
		})
		if landed {
			return now, nil
		}

		untouched := lookErr == nil && now.Location == base.Location
		mayResend := untouched && ch.snapshot != nil && sends < maxSends && ctx.Err() == nil
		if !mayResend {
			return catalog.State{}, catalog.Unknown(base, doubt)
		}
		if next, err := c.sendCommit(ctx, id, base, ch); err == nil {
			return next, nil
		}
	}
}

// checkRefusal settles a refused commit by a look at the table, whatever the status was.
// The commit may have landed all the same: a proxy that lost the server's answer may have
// asked again and passed on the second answer, and a server may fail at what it does
// after committing.
func (c *server) checkRefusal(
	ctx context.Context, id ident, base catalog.State, ch *change, refusal error,
) (catalog.State, error) {
	lookCtx, cancel := lookContext(ctx)
	defer cancel()
	now, landed, err := c.look(lookCtx, id, base, ch)
	moved := err == nil && now.Location != base.Location

	switch {
	case err != nil && ch.snapshot != nil:
		// If the snapshot has landed, a rejection would have the caller delete its files.
		cause := fmt.Errorf("%s, which a look at the table could not confirm: %s", refusal.Error(), err.Error())
		return catalog.State{}, catalog.Unknown(base, cause)
	case moved && landed:
		return now, nil
	case status(refusal) == http.StatusConflict:
		return catalog.State{}, catalog.ErrStale
	case moved && errors.Is(refusal, fault.ErrInvalid):
		// Older releases of Java answer a stale sequence number or row id with 400, and not 409.
		return catalog.State{}, catalog.ErrStale
	}
	return catalog.State{}, c.tableError(ctx, "commit to", base.Name, refusal)
}

// look loads a table, and reports whether a change to base has landed.
func (c *server) look(ctx context.Context, id ident, base catalog.State, ch *change) (catalog.State, bool, error) {
	now, err := c.load(ctx, id)
	if err != nil {
		return catalog.State{}, false, err
	}
	landed, err := ch.landed(ctx, base, now.State)
	return now.State, landed, err
}
