//go:build !sinter_quick

package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"

	"github.com/sinter/sinter/internal/fault"
	"github.com/sinter/sinter/internal/redact"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

var (
	errBadRange  = errors.New("range not satisfiable")
	errCondition = errors.New("precondition failed")
)

// call runs attempt. If the store refuses the credentials, it asks for newer ones
// and runs attempt once more. Its error reads "cannot VERB KEY", with the reason.
func (b *bucket) call(ctx context.Context, verb, key string, attempt func(driver) error) error {
	var refused *object.Grant
	for {
		grant, err := b.lease(ctx, refused)
		if err != nil {
			return err
		}
		properties := b.store.propertiesWith(grant)

		status := 0
		noKey := false
		d, err := b.store.driver(ctx, b.root, properties)
		if err == nil {
			err = attempt(d)
			if err == nil {
				return nil
			}
			status, noKey = d.status(ctx, err)
		}

		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, fault.ErrRefused):
			return fmt.Errorf("cannot %s %s%s: %w", verb, b.root, key, err)
		case noKey:
			return object.Missing(b.root + key)
		case refused == nil && (status == http.StatusUnauthorized || status == http.StatusForbidden):
			refused = grant
		default:
			what := fmt.Sprintf("cannot %s %s%s", verb, b.root, key)
			return explain(status, what, describe(err, properties))
		}
	}
}

// explain makes the error for a failed request: what failed, what to check, and what the client said.
func explain(status int, what, said string) error {
	switch status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%s: the credentials are wrong or have expired (%s)", what, said)
	case http.StatusForbidden:
		return fault.Errorf(fs.ErrPermission, "%s: permission is denied; "+
			"check the credentials, and that they may read, write, delete and list there (%s)", what, said)
	case http.StatusNotFound:
		return fmt.Errorf("%s: there is no such bucket or container; check its name and the endpoint (%s)", what, said)
	case http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%s: %w", what, errBadRange)
	case http.StatusPreconditionFailed, http.StatusConflict:
		return fault.Errorf(errCondition, "%s: %s", what, said)
	}
	return fmt.Errorf("%s; check the endpoint and the credentials (%s)", what, said)
}

var (
	// secretKey matches the keys of the properties whose values are secret.
	secretKey = regexp.MustCompile(`token(\.|$)|key$|connection-string`)
	// secretPart matches the part of a SAS token or a connection string that is secret by itself.
	secretPart = regexp.MustCompile(`\b(?:sig|AccountKey)=([^&;]+)`)
	urlQuery   = regexp.MustCompile(`\?[^\s"]+`)
)

// describe returns an error's text without the secrets among the properties. It
// also drops the queries of URLs, because Azure's signatures travel there.
func describe(err error, properties map[string]string) string {
	var secrets []string
	for key, value := range properties {
		if !secretKey.MatchString(key) {
			continue
		}
		secrets = append(secrets, value)
		for _, match := range secretPart.FindAllStringSubmatch(value, -1) {
			secrets = append(secrets, match[1])
		}
	}

	text := cmp.Or(azureCode(err), err.Error())
	text = redact.Secrets(text, secrets...)
	return urlQuery.ReplaceAllString(text, "")
}
