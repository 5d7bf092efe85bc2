//! The queues behind `MessagePort`. The build script includes this file.
//!
//! Deno can wait for a message only by taking it, some time before it is delivered. In between,
//! `receiveMessageOnPort` misses it, and a pool's thread that then calls `Atomics.wait` sleeps for
//! ever. These queues can be waited on with the message left in place.

use std::cell::RefCell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use deno_core::{
    CancelFuture, CancelHandle, DetachedBuffer, JsBuffer, OpState, Resource, ResourceId,
    TransferredResource, op2,
};
use deno_error::JsErrorBox;
use deno_runtime::deno_web::{
    JsMessageData, MessagePort, MessagePortError, RecvMessageData, Transferable,
    create_entangled_message_port, deserialize_js_transferables, serialize_transferables,
};

type Message = (DetachedBuffer, Vec<Transferable>);
type Result<T> = std::result::Result<T, MessagePortError>;

/// One end of a channel.
struct End {
    port: MessagePort,
    /// The head of the queue, once something has waited for it.
    next: Option<Message>,
}

impl TransferredResource for End {
    fn receive(self: Box<Self>) -> Rc<dyn Resource> {
        Rc::new(Port {
            end: RefCell::new(Some(self)),
            closed: CancelHandle::new_rc(),
        })
    }
}

struct Port {
    /// This is gone once the port is closed, or has been sent elsewhere.
    end: RefCell<Option<Box<End>>>,
    closed: Rc<CancelHandle>,
}

impl Resource for Port {
    fn close(self: Rc<Self>) {
        self.closed.cancel();
        self.end.take();
    }

    fn transfer(self: Rc<Self>) -> std::result::Result<Box<dyn TransferredResource>, JsErrorBox> {
        self.closed.cancel();
        match self.end.take() {
            Some(end) => Ok(end),
            None => Err(JsErrorBox::from_err(MessagePortError::InvalidTransfer)),
        }
    }
}

impl Port {
    fn get(state: &OpState, id: ResourceId) -> Result<Rc<Self>> {
        let port = state.resource_table.get(id);
        port.map_err(MessagePortError::Resource)
    }

    /// A message to a closed port is dropped.
    fn post(&self, message: Message) {
        if let Some(end) = &*self.end.borrow()
            && let Some(sender) = &*end.port.tx.borrow()
        {
            let _ = sender.send(message);
        }
    }

    fn poll_ready(&self, context: &mut Context) -> Poll<bool> {
        let Some(end) = &mut *self.end.borrow_mut() else {
            return Poll::Ready(false);
        };
        if end.next.is_none() {
            end.next = ready!(end.port.rx.get_mut().poll_recv(context));
        }
        Poll::Ready(end.next.is_some())
    }

    /// Gives true once there is a message, and false if none can come.
    async fn ready(&self) -> Result<bool> {
        let ready = poll_fn(|context| self.poll_ready(context));
        Ok(ready.or_cancel(self.closed.clone()).await?)
    }

    fn take(&self, state: &mut OpState) -> Option<JsMessageData> {
        let mut end = self.end.borrow_mut();
        let End { port, next } = &mut **end.as_mut()?;
        let (data, transferred) = next.take().or_else(|| port.rx.get_mut().try_recv().ok())?;
        Some(JsMessageData {
            data,
            transferables: serialize_transferables(state, transferred),
        })
    }
}

#[op2]
pub fn op_clinch_port_pair(state: &mut OpState) -> (ResourceId, ResourceId) {
    let mut add = |port| {
        let end = Box::new(End { port, next: None });
        state.resource_table.add_rc_dyn(end.receive())
    };
    let (first, second) = create_entangled_message_port();
    (add(first), add(second))
}

#[op2]
pub fn op_clinch_port_post(
    state: &mut OpState,
    #[smi] id: ResourceId,
    #[serde] message: JsMessageData,
) -> Result<()> {
    let port = Port::get(state, id)?;
    let transferred = deserialize_js_transferables(state, message.transferables)?;
    port.post((message.data, transferred));
    Ok(())
}

#[op2]
pub fn op_clinch_port_post_bytes(
    state: &mut OpState,
    #[smi] id: ResourceId,
    #[buffer(detach)] bytes: JsBuffer,
) -> Result<()> {
    let data = DetachedBuffer::from_v8slice(bytes.into_parts());
    Port::get(state, id)?.post((data, Vec::new()));
    Ok(())
}

#[op2]
pub fn op_clinch_port_take(
    state: &mut OpState,
    #[smi] id: ResourceId,
) -> Result<Option<JsMessageData>> {
    Ok(Port::get(state, id)?.take(state))
}

#[op2]
pub async fn op_clinch_port_ready(state: Rc<RefCell<OpState>>, #[smi] id: ResourceId) -> bool {
    let Ok(port) = Port::get(&state.borrow(), id) else {
        return false;
    };
    port.ready().await.unwrap_or(false)
}

/// The web's ports, which have no `receiveMessageOnPort`, go on using this.
#[op2]
pub async fn op_clinch_port_receive(
    state: Rc<RefCell<OpState>>,
    #[smi] id: ResourceId,
) -> Result<Option<RecvMessageData>> {
    let Ok(port) = Port::get(&state.borrow(), id) else {
        return Ok(None);
    };
    port.ready().await?;
    Ok(port.take(&mut state.borrow_mut()).map(Into::into))
}
