package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	// Bucket is the only bucket of an S3.
	Bucket = "lake"
	// ReaderKey is an access key that may only read the bucket.
	ReaderKey = "reader"

	adminKey = "sinter"
	s3Region = "us-east-1"
)

// identities is the format of SeaweedFS's accounts. It takes the two keys and their secret.
const identities = `{"identities": [
	{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %[3]q}],
		"actions": ["Admin", "Read", "Write", "List"]},
	{"name": %[2]q, "credentials": [{"accessKey": %[2]q, "secretKey": %[3]q}],
		"actions": ["Read", "List"]}]}`

// S3 is a running SeaweedFS.
type S3 struct {
	Endpoint string // http://127.0.0.1:PORT
	// Client is for looking at the store, and changing it, behind Sinter's back.
	Client *s3.Client

	secret  string   // of both keys
	sockets []string // files that the server makes outside its folder
	cmd     *exec.Cmd
	log     logBuffer
	exited  chan struct{}
}

// StartS3 serves an empty bucket, with its data in dir. Writes wait until the
// server is 15 seconds old, so start it before whatever else takes long.
func StartS3(ctx context.Context, dir string) (*S3, error) {
	weed, err := Tool("seaweedfs/bin/weed")
	if err != nil {
		return nil, err
	}
	s := &S3{secret: rand.Text(), exited: make(chan struct{})}
	accounts := fmt.Appendf(nil, identities, adminKey, ReaderKey, s.secret)
	if _, err := writeFile(dir, "identities.json", accounts); err != nil {
		return nil, err
	}
	portFlags, err := s.pickPorts()
	if err != nil {
		return nil, err
	}

	s.cmd = exec.Command(weed, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=100", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0", "-s3.config=identities.json")
	s.cmd.Args = append(s.cmd.Args, portFlags...)
	s.cmd.Dir = dir
	s.cmd.Env = environ()
	s.cmd.Stdout = &s.log
	s.cmd.Stderr = &s.log
	if err := s.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start SeaweedFS: %w", err)
	}
	go func() {
		_ = s.cmd.Wait() // It only ever ends by being killed, or with the reason in its log.
		close(s.exited)
	}()

	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint,
		UsePathStyle: true,
		Region:       s3Region,
		Retryer:      aws.NopRetryer{},
		Credentials:  credentials.NewStaticCredentialsProvider(adminKey, s.secret, ""),
	})
	if err := s.waitUntilReady(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// pickPorts finds free ports for SeaweedFS's four servers, sets s.Endpoint, and returns the flags
// for them. It holds each port until it has them all, so that they differ.
func (s *S3) pickPorts() ([]string, error) {
	var flags []string
	for _, server := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{server + ".port", server + ".port.grpc"} {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			defer listener.Close()

			port := listener.Addr().(*net.TCPAddr).Port
			flags = append(flags, fmt.Sprintf("-%s=%d", flag, port))
			if flag == "s3.port" {
				s.Endpoint = "http://" + listener.Addr().String()
			} else if strings.HasSuffix(flag, ".grpc") {
				s.sockets = append(s.sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", server, port))
			}
		}
	}
	return flags, nil
}

// waitUntilReady returns once the bucket takes an object, which needs all four servers.
func (s *S3) waitUntilReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	bucket := new(Bucket)
	key := new("ready")
	for {
		// This fails if an earlier round has made the bucket. The next call shows whether it exists.
		_, _ = s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket})
		_, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader("yes")})
		if err == nil {
			_, err = s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: key})
			return err
		}
		select {
		case <-s.exited:
			return fmt.Errorf("SeaweedFS exited before it served:\n%s", &s.log)
		case <-ctx.Done():
			return fmt.Errorf("SeaweedFS does not serve: %w\n%s", err, &s.log)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Place returns a warehouse in the bucket, which still needs a catalog.
func (s *S3) Place() Place {
	properties := map[string]string{
		"s3.endpoint":          s.Endpoint,
		"s3.path-style-access": "true",
		"client.region":        s3Region,
		"s3.access-key-id":     adminKey,
		"s3.secret-access-key": s.secret,
	}
	spark := maps.Clone(properties)
	spark["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
	return Place{Warehouse: "s3://" + Bucket + "/warehouse", Properties: properties, Spark: spark}
}

// Uploads returns the keys of the multipart uploads that are neither complete nor aborted.
func (s *S3) Uploads(ctx context.Context) ([]string, error) {
	out, err := s.Client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: new(Bucket)})
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, upload := range out.Uploads {
		keys = append(keys, aws.ToString(upload.Key))
	}
	return keys, nil
}

// Close kills the server, whose orderly shutdown takes ten seconds.
func (s *S3) Close() error {
	err := s.cmd.Process.Kill()
	<-s.exited
	for _, socket := range s.sockets {
		_ = os.Remove(socket) // The server may not have got as far as making it.
	}
	if err != nil {
		return fmt.Errorf("SeaweedFS had ended: %w\n%s", err, &s.log)
	}
	return nil
}
