//! A connection with one request on it. The request is written while the reply is read, since a
//! server may answer before it has taken all of the request.

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::{Pin, pin},
    task::{Context, Poll, ready},
};

use bytes::{Buf, Bytes, buf::Chain};
use tokio::io::{AsyncWriteExt, ReadBuf};

use super::connector::Connection;

const MAX_READ: usize = 32 << 10;

pub struct Link {
    connection: Connection,
    sending: Sending,
    /// What has been read and not yet taken. A stream that waits for more holds no buffer.
    pub input: Vec<u8>,
    /// How reading ended, which is told once the bytes before that have been.
    ending: Option<io::Result<()>>,
}

enum Sending {
    Rest(Chain<Bytes, Bytes>),
    Done,
    /// The reply, or the lack of one, says more about why than the error does.
    Failed,
}

impl Link {
    pub fn new(connection: Connection, head: Bytes, body: Bytes) -> Link {
        Link {
            connection,
            sending: Sending::Rest(head.chain(body)),
            input: Vec::new(),
            ending: None,
        }
    }

    /// Waits for more `input`. False if the server has closed the connection instead.
    pub async fn receive(&mut self) -> io::Result<bool> {
        poll_fn(|context| {
            let _ = self.poll_send(context);
            self.poll_receive(context)
        })
        .await
    }

    /// The connection, if it is ready for another request now that the reply has been taken.
    pub fn idle(self) -> Option<Connection> {
        let is_quiet = self.input.is_empty() && self.ending.is_none();
        (is_quiet && matches!(self.sending, Sending::Done)).then_some(self.connection)
    }

    fn poll_send(&mut self, context: &mut Context) -> Poll<()> {
        let (socket, Sending::Rest(rest)) = (&mut self.connection.socket, &mut self.sending) else {
            return Poll::Ready(());
        };
        let sending = async {
            socket.write_all_buf(rest).await?;
            socket.flush().await
        };
        let sent = ready!(pin!(sending).poll(context));
        self.sending = sent.map_or(Sending::Failed, |()| Sending::Done);
        Poll::Ready(())
    }

    fn poll_receive(&mut self, context: &mut Context) -> Poll<io::Result<bool>> {
        let mut space = [const { MaybeUninit::uninit() }; MAX_READ];
        let mut space = ReadBuf::uninit(&mut space);
        // TLS gives one record at a time.
        while self.ending.is_none() && space.remaining() > 0 {
            let before = space.filled().len();
            match Pin::new(&mut *self.connection.socket).poll_read(context, &mut space) {
                Poll::Pending => break,
                Poll::Ready(Ok(())) if space.filled().len() > before => {}
                Poll::Ready(ending) => self.ending = Some(ending),
            }
        }
        if !space.filled().is_empty() {
            self.input.extend_from_slice(space.filled());
            return Poll::Ready(Ok(true));
        }
        match &mut self.ending {
            Some(ending) => Poll::Ready(std::mem::replace(ending, Ok(())).map(|()| false)),
            None => Poll::Pending,
        }
    }
}
