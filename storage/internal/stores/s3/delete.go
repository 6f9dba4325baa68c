package s3

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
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

// KeepsDeleted reports whether s3.delete-enabled is false under a grant.
func (s *Store) KeepsDeleted(grant *object.Grant) bool {
	// Settings that are not valid fail every request, so nothing is deleted under them either.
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
		if f := failed(err); err == nil || f.code == "NotImplemented" || f.status == http.StatusNotImplemented || f.status == http.StatusMethodNotAllowed {
			alone = append(alone, left...)
			left = nil
		}
		for _, key := range left {
			failures[key] = err
		}
	}
	for _, key := range alone {
		if err := b.deleteOne(ctx, key); err != nil {
			failures[key] = err
		}
	}
	return failures
}

// fitsXML is false for a key that would reach the store as another one.
func fitsXML(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r >= utf8.RuneError && r <= 0xFFFF }) && key == strings.TrimSpace(key)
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

// deleteBatch notes the keys that the store refuses, and repeats those that it was too
// busy for. It returns the keys that are neither confirmed nor noted, and the error if a request failed.
// It asks for each key to be confirmed, since to the SDK a 200 with an error or no body is a quiet success.
func (b *bucket) deleteBatch(ctx context.Context, keys []string, failures map[string]error) (left []string, _ error) {
	left = slices.Clone(keys)
	err := b.call(ctx, "delete from", "", func(c *s3.Client, o option) error {
		batch := &types.Delete{}
		for _, key := range left {
			batch.Objects = append(batch.Objects, types.ObjectIdentifier{Key: &key})
		}
		var signer aws.CredentialsProvider
		out, err := c.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: b.name, Delete: batch}, o, withMD5, func(o *s3.Options) { signer = o.Credentials })
		if err != nil {
			return err
		}
		secrets, _ := signer.Retrieve(ctx) // They are static.
		settled := make(map[string]bool, len(left))
		for _, deleted := range out.Deleted {
			settled[aws.ToString(deleted.Key)] = true
		}
		for _, e := range out.Errors {
			key := aws.ToString(e.Key)
			refusal := &smithy.GenericAPIError{Code: aws.ToString(e.Code), Message: aws.ToString(e.Message)}
			settled[key] = !isTransient(refusal.Code)
			switch {
			case !settled[key]:
				err = refusal
			case refusal.Code != "NoSuchKey" && slices.Contains(left, key):
				failures[key] = b.examine(refusal, "delete", key, secrets)
			}
		}
		asked := len(left)
		left = slices.DeleteFunc(left, func(key string) bool { return settled[key] })
		if err != nil && len(left) < asked {
			err = errors.Join(err, errProgress)
		}
		return err
	})
	return left, err
}
