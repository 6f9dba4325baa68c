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
	Health  *healthcache.Cache
	Console http.Handler // may be nil
	// Hosts are the names by which the port may be called, besides localhost and addresses.
	Hosts       []string
	Certificate *tls.Certificate // nil for plain HTTP
	Log         *slog.Logger
}

// Serve answers on a listener until ctx ends, and returns once all requests have ended too.
func Serve(ctx context.Context, listener net.Listener, cfg Config) error {
	if cfg.Certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{
			Certificates: []tls.Certificate{*cfg.Certificate},
			MinVersion:   tls.VersionTLS12,
		})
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

	// Requests end with ctx, so only a client that has stopped reading outlasts this time.
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		return server.Close()
	}
	return nil
}

func handler(cfg Config) http.Handler {
	guarded := http.NewServeMux()
	guarded.Handle("GET /metrics", metricsHandler(cfg))
	if cfg.Console != nil {
		const maxFormBytes = 64 << 10
		console := http.MaxBytesHandler(cfg.Console, maxFormBytes)
		guarded.Handle("/", http.NewCrossOriginProtection().Handler(console))
	}

	// The health checks skip the check of the host, since probes use any name and learn nothing from them.
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", &readiness{cfg: cfg})
	mux.Handle("/", checkHost(cfg.Hosts, guarded))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy",
			"default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// checkHost answers only under known host names. That stops DNS rebinding, in which another
// site points its own name at this machine. An IP address cannot be repointed, so any will do.
func checkHost(hosts []string, next http.Handler) http.Handler {
	known := map[string]bool{"localhost": true}
	for _, host := range hosts {
		known[hostOf(host)] = true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := hostOf(r.Host)
		_, err := netip.ParseAddr(host)
		isAddress := err == nil
		if !isAddress && !known[host] {
			const why = "Sinter does not answer under this host name; if the name is its own, give it as --http-host"
			http.Error(w, why, http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// hostOf returns a host in lower case, without its port, brackets or final dot.
func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}
