package connect

import (
	"context"
	"net"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sinter/sinter/internal/fault"
)

func TestDial(t *testing.T) {
	c, err := Dial("sc://spark.example/;token=a%3Bb==;catalog=lake;X-Cluster=7")
	require.NoError(t, err)
	require.Equal(t, "sc://spark.example:15002", c.String())
	require.Equal(t, "lake", c.Catalog())
	require.Equal(t, metadata.Pairs("authorization", "Bearer a;b==", "x-cluster", "7"), c.headers)
	for uri, tls := range map[string]bool{
		"sc://spark.example:1": false, "sc://spark.example/;use_ssl=TRUE": true, "sc://spark.example/;token=t": true,
		"sc://localhost/;token=t": false, "sc://[::1]:2/;token=t;use_ssl=true": true,
	} {
		c, err := Dial(uri)
		require.NoError(t, err, uri)
		require.Equal(t, tls, c.tls, uri)
	}
	for _, uri := range []string{
		"secret", "http://host/;token=secret", "sc://user:secret@host", "sc://host:secret", "sc://host:0", "sc://host/secret", "sc://host?token=secret",
		"sc://host/;secret", "sc://host/;token=secret%", "sc://host/;token=secret%0A", "sc://host/;use_ssl=secret",
		"sc://host/;token=secret;use_ssl=false", "sc://host/;session_id=secret",
	} {
		_, err := Dial(uri)
		require.ErrorIs(t, err, fault.ErrInvalid, uri)
		require.NotContains(t, err.Error(), "secret")
	}
}

// A mock is a server that answers by a script, and notes the methods that it was asked.
type mock struct {
	mu      sync.Mutex
	methods []string
}

func (m *mock) asked() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.methods
}

func serve(t *testing.T, answer func(method string) (fields, error)) (*Client, *mock) {
	m := &mock{}
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		method, _ := grpc.MethodFromServerStream(stream)
		method = path.Base(method)
		m.mu.Lock()
		m.methods = append(m.methods, method)
		m.mu.Unlock()
		values, err := answer(method)
		if err != nil {
			return err
		}
		if method == "ReattachExecute" {
			method = "ExecutePlan"
		}
		response, err := newMessage(method+"Response", values)
		if err != nil {
			return err
		}
		return stream.SendMsg(response)
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	c, err := Dial("sc://" + listener.Addr().String() + "/;token=secret")
	require.NoError(t, err)
	return c, m
}

func exception(text string) error {
	s, _ := status.New(codes.Internal, text).WithDetails(&emptypb.Empty{})
	return s.Err()
}

func query(ctx context.Context, t *testing.T, c *Client) error {
	s, err := c.Open(ctx, "job")
	require.NoError(t, err)
	defer s.Close(t.Context())
	_, err = s.Query(ctx, "CALL")
	return err
}

func TestAStatementOutlivesItsStream(t *testing.T) {
	for name, first := range map[string]error{"ended": nil, "broken": status.Error(codes.Unavailable, "reset")} {
		c, m := serve(t, func(method string) (fields, error) {
			switch method {
			case "ExecutePlan":
				return fields{"responseId": "1"}, first
			case "ReattachExecute":
				return fields{"resultComplete": fields{}}, nil
			}
			return fields{}, nil
		})
		require.NoError(t, query(t.Context(), t, c), name)
		require.Equal(t, []string{"Interrupt", "ExecutePlan", "ReattachExecute", "ReleaseSession"}, m.asked())
	}
}

func TestOnlySparkCanSayThatAStatementIsOver(t *testing.T) {
	for failure, unknownOutcome := range map[error]bool{
		exception("no secret here"):                     false,
		exception("[INVALID_HANDLE.SESSION_NOT_FOUND]"): true,
		status.Error(codes.Unavailable, "secret"):       true,
	} {
		c, _ := serve(t, func(method string) (fields, error) {
			if method == "Interrupt" {
				return fields{}, nil
			}
			return nil, failure
		})
		c.reconnectTimeout = time.Millisecond
		err := query(t.Context(), t, c)
		require.NotContains(t, err.Error(), "secret")
		if unknownOutcome {
			require.ErrorIs(t, err, fault.ErrUnknownOutcome)
		} else {
			require.NotErrorIs(t, err, fault.ErrUnknownOutcome)
		}
	}
}

func TestCancellingInterruptsAndWaits(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	interrupts := make(chan struct{}, 100)
	c, m := serve(t, func(method string) (fields, error) {
		if method == "ExecutePlan" {
			cancel()
			for range 3 { // Open sent one, and the first after it goes unheard.
				<-interrupts
			}
			return nil, exception("OPERATION_CANCELED")
		}
		interrupts <- struct{}{}
		return fields{}, nil
	})
	require.ErrorIs(t, query(ctx, t, c), context.Canceled)
	require.Equal(t, []string{"Interrupt", "ExecutePlan", "Interrupt", "Interrupt"}, m.asked()[:4])
}

func TestOpenWaitsOutAnEarlierAttempt(t *testing.T) {
	c, m := serve(t, func(method string) (fields, error) {
		if method == "Interrupt" {
			return fields{"interruptedIds": []string{"earlier"}}, nil
		}
		return nil, exception("OPERATION_CANCELED")
	})
	open := func(job string) string {
		s, err := c.Open(t.Context(), job)
		require.NoError(t, err)
		defer s.Close(t.Context())
		return s.(*session).id.String()
	}
	require.Equal(t, open("a"), open("a"))
	require.NotEqual(t, open("a"), open("b"))
	require.NotEqual(t, open(""), open(""))
	require.Equal(t, []string{"Interrupt", "ReattachExecute", "ReleaseSession"}, m.asked()[:3])
}
