package connect

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	// Spark's Go client can neither interrupt a statement nor choose its session,
	// and keeps the protocol's types internal. Linking it registers them by name.
	_ "github.com/apache/spark-connect-go/spark/sql/utils"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/sinter/sinter/internal/redact"
)

const service = "/spark.connect.SparkConnectService/"

// fields are those of a message, by their JSON names.
type fields map[string]any

// A response has the fields that matter of every method's response.
type response struct {
	ResponseID     string
	InterruptedIDs []string
	ArrowBatch     *struct{ Data []byte }
	ResultComplete *struct{}
}

// newMessage builds a message of the protocol from its type's name and its fields.
func newMessage(name string, values fields) (proto.Message, error) {
	typ, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + name))
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(values)
	if err != nil {
		return nil, err
	}
	m := typ.New().Interface()
	if err := protojson.Unmarshal(text, m); err != nil {
		return nil, err
	}
	return m, nil
}

// request builds a method's request, with the fields that name the session.
func (s *session) request(method string, values fields) (proto.Message, error) {
	all := fields{
		"sessionId":   s.id.String(),
		"userContext": fields{"userId": s.user},
		"clientType":  s.agent,
	}
	maps.Copy(all, values)
	return newMessage(method+"Request", all)
}

// receive has fill read a message of the named type, and returns its fields that matter.
func receive(name string, fill func(any) error) (response, error) {
	var r response
	m, err := newMessage(name, fields{})
	if err != nil {
		return r, err
	}
	if err := fill(m); err != nil {
		return r, err
	}
	text, err := protojson.Marshal(m)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(text, &r)
	return r, err
}

// call invokes a method that answers once, within a time limit.
func (s *session) call(ctx context.Context, limit time.Duration, method string, values fields) (response, error) {
	request, err := s.request(method, values)
	if err != nil {
		return response{}, err
	}
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(ctx, s.headers), limit)
	defer cancel()
	return receive(method+"Response", func(m any) error { return s.conn.Invoke(ctx, service+method, request, m) })
}

// stream invokes a method that answers with an operation's responses. It always
// returns an error, which is io.EOF if the server ended the stream.
func (s *session) stream(ctx context.Context, method string, values fields, each func(response)) error {
	request, err := s.request(method, values)
	if err != nil {
		return err
	}
	// Spark ends a stream after two minutes, so a longer one may be a dead connection.
	ctx, cancel := context.WithTimeout(metadata.NewOutgoingContext(ctx, s.headers), 3*time.Minute)
	defer cancel()
	stream, err := s.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return err
	}
	if err := stream.SendMsg(request); err != nil {
		return err
	}
	for {
		r, err := receive("ExecutePlanResponse", stream.RecvMsg)
		if err != nil {
			return err
		}
		each(r)
	}
}

// fromSpark tells an exception in Spark, which comes with details, from a failure on the way there.
func fromSpark(err error) bool { return len(status.Convert(err).Proto().GetDetails()) > 0 }

// describe returns the start of an error's message on one line, without the token.
func (c *Client) describe(err error) string {
	text := redact.Secrets(status.Convert(err).Message(), c.token)
	return fmt.Sprintf("%.1000s", strings.Join(strings.Fields(text), " "))
}

// decodeRows returns the rows of Arrow streams as text.
func decodeRows(batches [][]byte) ([][]string, error) {
	var rows [][]string
	for _, data := range batches {
		reader, err := ipc.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		for reader.Next() {
			batch := reader.RecordBatch()
			for i := range int(batch.NumRows()) {
				var row []string
				for _, column := range batch.Columns() {
					row = append(row, column.ValueStr(i))
				}
				rows = append(rows, row)
			}
		}
		err = reader.Err()
		reader.Release()
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}
