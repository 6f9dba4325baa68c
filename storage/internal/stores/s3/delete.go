package s3

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	"github.com/sinter/sinter/storage/internal/props"
	"github.com/sinter/sinter/storage/internal/stores/object"
)

// KeepsDeleted reports whether s3.delete-enabled is false, by the user's settings or by a grant's.
func (s *Store) KeepsDeleted(grant *object.Grant) bool {
	// Invalid settings fail every request, so nothing is deleted under them either.
	granted, err := s.settings.with(props.New(grant.Properties))
	return err != nil || !granted.deleteEnabled
}

// BatchSize implements object.Bucket. S3 cannot tag in batches, so keys that
// need tags come one at a time, and the caller runs many of them in parallel.
func (b *bucket) BatchSize() int {
	if len(b.deleteTags) > 0 {
		return 1
	}
	return int(b.batch)
}

// Delete implements object.Bucket. As Java's S3FileIO does, it first adds the
// tags of s3.delete.tags.*, and then deletes unless s3.delete-enabled is false.
func (b *bucket) Delete(ctx context.Context, keys []string) map[string]error {
	untagged := b.addDeleteTags(ctx, keys)
	if !b.deleteEnabled {
		return untagged
	}
	for key, err := range untagged {
		slog.Warn("an object is deleted without its s3.delete.tags", "location", b.root+key, "error", err)
	}
	return b.deleteKeys(ctx, keys)
}

// deleteKeys deletes what it can by one request, and the other keys by one request each.
func (b *bucket) deleteKeys(ctx context.Context, keys []string) map[string]error {
	var alone, together []string
	for _, key := range keys {
		if len(keys) > 1 && fitsXML(key) {
			together = append(together, key)
		} else {
			alone = append(alone, key)
		}
	}

	failures := map[string]error{}
	if len(together) > 0 {
		left, err := b.deleteBatch(ctx, together, failures)
		if err == nil || failureOf(err).unsupported() {
			alone = append(alone, left...)
		} else {
			for _, key := range left {
				failures[key] = err
			}
		}
	}

	for _, key := range alone {
		if err := b.deleteOne(ctx, key); err != nil {
			failures[key] = err
		}
	}
	return failures
}

// fitsXML reports whether a key survives the XML body of a batch. A key with a control
// character, invalid UTF-8 or a space at either end would reach the store as another key.
func fitsXML(key string) bool {
	isAltered := func(r rune) bool { return r < ' ' || (r >= utf8.RuneError && r <= 0xFFFF) }
	return !strings.ContainsFunc(key, isAltered) && key == strings.TrimSpace(key)
}

func (b *bucket) deleteOne(ctx context.Context, key string) error {
	err := b.call(ctx, "delete", key, func(c *s3.Client, o option) error {
		_, err := c.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key}, o)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// deleteBatch deletes keys by one request, and repeats those that the store was too
// busy for. It adds the keys that the store refuses to failures. It returns the keys
// that were neither confirmed nor refused, and the error if a request failed.
//
// Each key must be confirmed, because the SDK reports success for a reply of
// status 200 whose body is an error or is missing.
func (b *bucket) deleteBatch(ctx context.Context, keys []string, failures map[string]error) ([]string, error) {
	left := slices.Clone(keys)
	err := b.call(ctx, "delete from", "", func(c *s3.Client, o option) error {
		batch := &types.Delete{}
		for _, key := range left {
			batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
		}

		// The credentials are noted so that examine can hide them in the store's messages.
		var signer aws.CredentialsProvider
		noteSigner := func(o *s3.Options) { signer = o.Credentials }
		out, err := c.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: b.name, Delete: batch}, o, withMD5, noteSigner)
		if err != nil {
			return err
		}
		secrets, _ := signer.Retrieve(ctx) // They are static, so this cannot fail.

		settled := make(map[string]bool, len(left))
		for _, deleted := range out.Deleted {
			settled[aws.ToString(deleted.Key)] = true
		}
		var busy error
		for _, e := range out.Errors {
			key := aws.ToString(e.Key)
			refusal := &smithy.GenericAPIError{Code: aws.ToString(e.Code), Message: aws.ToString(e.Message)}
			settled[key] = !isTransient(refusal.Code)
			switch {
			case !settled[key]:
				busy = refusal
			case refusal.Code != "NoSuchKey" && slices.Contains(left, key):
				failures[key] = b.examine(refusal, "delete", key, secrets)
			}
		}

		asked := len(left)
		left = slices.DeleteFunc(left, func(key string) bool { return settled[key] })
		if busy != nil && len(left) < asked {
			return errors.Join(busy, errProgress)
		}
		return busy
	})
	return left, err
}
