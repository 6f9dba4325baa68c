// Package web is Sinter's HTTP port: metrics, health checks, and the guards that
// every page needs. The console is mounted on it.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sinter/sinter/cmd/internal/healthcache"
	"github.com/sinter/sinter/procedures/service"
	"github.com/sinter/sinter/storage"
)

// Config is what the port serves.
type Config struct {
	Catalog *storage.Catalog
	Service *service.Service
	Census  *healthcache.Census
	Console http.Handler // may be nil
	// Hosts are the names by which the port may be called, besides localhost and addresses.
	Hosts       []string
	Certificate *tls.Certificate // nil for plain HTTP
	Log         *slog.Logger
}

// Serve answers on a listener until ctx ends, and returns once all requests have.
func Serve(ctx context.Context, listener net.Listener, cfg Config) error {
	if cfg.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{*cfg.Certificate}, MinVersion: tls.VersionTLS12})
	}
	server := &http.Server{
		Handler:           handler(cfg),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve HTTP: %w", err), server.Close())
	case <-ctx.Done():
	}
	// Requests end with ctx. What outlasts this is a client that has stopped reading.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

func handler(cfg Config) http.Handler {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", metricsHandler(cfg))
	if cfg.Console != nil {
		const longestForm = 64 << 10
		guarded.Handle("/", http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(cfg.Console, longestForm)))
	}
	// Probes come under any name, and learn nothing.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", &readiness{cfg: cfg})
	mux.Handle("/", checkHost(cfg.Hosts, guarded))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// checkHost stops a page of another site that has pointed its own name at this
// machine. An address cannot be repointed, so any will do.
func checkHost(hosts []string, next http.Handler) http.Handler {
	hosts = append([]string{"localhost"}, hosts...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := hostOf(r.Host)
		if _, err := netip.ParseAddr(host); err != nil && !slices.ContainsFunc(hosts, func(h string) bool { return hostOf(h) == host }) {
			http.Error(w, "Sinter does not answer under this host name; if the name is its own, give it as --http-host", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}
