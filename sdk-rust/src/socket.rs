//! A socket that coalesces a call's headers and message into one packet.
//!
//! HTTP/2 flushes a call's headers before another task has queued its message. Each packet costs a
//! system call and wakes the sidecar. Coalescing raises call throughput by about 10%.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, BufWriter, ReadBuf};
use tokio::net::TcpStream;

pub struct CoalescingSocket {
    stream: BufWriter<TcpStream>,
    has_yielded: bool,
}

impl From<TcpStream> for CoalescingSocket {
    fn from(stream: TcpStream) -> Self {
        Self {
            stream: BufWriter::new(stream),
            has_yielded: false,
        }
    }
}

impl AsyncRead for CoalescingSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for CoalescingSocket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    /// Yields to other tasks once before it sends the buffered bytes.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        if !self.has_yielded && !self.stream.buffer().is_empty() {
            self.has_yielded = true;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let poll = Pin::new(&mut self.stream).poll_flush(context);
        self.has_yielded = poll.is_pending();
        poll
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
